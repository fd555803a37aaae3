# Installs weft.pc, with the flags that the target weft::weft carries.

# Sets `result` to the linker flags for the further arguments, which are as for target_link_libraries.
function(weft_link_flags result)
  set(flags "")
  foreach(item IN LISTS ARGN)
    if(TARGET ${item})
      get_target_property(file ${item} LOCATION)
      cmake_path(GET file PARENT_PATH folder)
      string(REPLACE "${CMAKE_SYSROOT}/" / folder ${folder})
      if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
        list(APPEND flags -L${folder})
      endif()
      cmake_path(GET file FILENAME item)
      string(REGEX REPLACE "^lib(.+)\\.so[.0-9]*$" "\\1" item ${item})
      string(REGEX REPLACE "^.+\\.a$" ":\\0" item ${item})
    endif()
    string(REGEX REPLACE "^(-l)?(.+)$" "-l\\2" item ${item})
    list(APPEND flags ${item})
  endforeach()
  list(JOIN flags " " flags)
  set(${result} ${flags} PARENT_SCOPE)
endfunction()

block()
  get_target_property(compile_options weft INTERFACE_COMPILE_OPTIONS)
  list(JOIN compile_options " " compile_options)
  get_target_property(link_options weft INTERFACE_LINK_OPTIONS)
  list(TRANSFORM link_options REPLACE "^LINKER:" "-Wl,")
  list(JOIN link_options " " link_options)
  if(WEFT_LIBRARY_TYPE MATCHES "STATIC")
    weft_link_flags(dependencies ${WEFT_LINKED_DEPENDENCIES})
  endif()
  file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

  file(CONFIGURE OUTPUT weft.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@include_from_lib@

Name: weft
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir} -pthread @compile_options@
Libs: -L${libdir} -lweft -pthread @link_options@ @dependencies@
]])
endblock()
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
