set(fixtures ${CMAKE_CURRENT_LIST_DIR}/fixtures)

# A shared weft from the objects that are built already.
add_library(capi_weft SHARED $<TARGET_OBJECTS:weft>)
get_target_property(libraries weft LINK_LIBRARIES)
target_link_libraries(capi_weft PRIVATE ${libraries})
target_link_options(capi_weft PRIVATE $<TARGET_PROPERTY:weft,LINK_OPTIONS>)
target_link_options(capi_weft INTERFACE $<TARGET_PROPERTY:weft,INTERFACE_LINK_OPTIONS>)
target_include_directories(capi_weft INTERFACE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(capi_weft PROPERTIES OUTPUT_NAME weft LINKER_LANGUAGE CXX)
add_dependencies(capi_weft weft)

add_executable(capi_scenario ${fixtures}/scenario.c ${fixtures}/memory.c ${fixtures}/hosting.c)
target_link_libraries(capi_scenario PRIVATE weft)
add_executable(capi_plugin_host ${fixtures}/plugin_host.c) # It knows nothing of weft.
target_link_libraries(capi_plugin_host PRIVATE ${CMAKE_DL_LIBS})
foreach(plugin IN ITEMS capi_producer capi_consumer)
  add_library(${plugin} MODULE ${fixtures}/plugin.c)
  target_link_libraries(${plugin} PRIVATE capi_weft)
endforeach()

foreach(target IN ITEMS capi_scenario capi_plugin_host capi_producer capi_consumer)
  target_compile_options(${target} PRIVATE -O2 -g1 -Wpedantic)
  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
  add_dependencies(capi_test ${target})
endforeach()
set_target_properties(capi_weft capi_scenario capi_plugin_host capi_producer capi_consumer PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY capi_test.programs LIBRARY_OUTPUT_DIRECTORY capi_test.programs)
add_dependencies(capi_test twine)
