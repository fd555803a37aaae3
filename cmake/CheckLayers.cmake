# Fails if a layer includes a later one, or a public header includes anything but public and system headers.
# Usage: cmake -DROOT=<source folder> -DLAYERS=<first;second;...> -P CheckLayers.cmake
cmake_minimum_required(VERSION 3.25)

# Reports each #include, in the files that match the further arguments, whose path matches `forbidden`.
function(forbid forbidden reason)
  list(TRANSFORM ARGN PREPEND ${ROOT}/)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ARGN})
  list(FILTER files INCLUDE REGEX "\\.(h|hpp|cpp|S)$")
  foreach(file IN LISTS files)
    file(STRINGS ${ROOT}/${file} lines REGEX "^[ \t]*#[ \t]*include[ \t]*[<\"](${forbidden})")
    foreach(line IN LISTS lines)
      message(SEND_ERROR " ${file}: ${line}: ${reason}")
    endforeach()
  endforeach()
endfunction()

set(later ${LAYERS} tests bench examples)
list(JOIN later "|" internal)
forbid("(${internal}|boost|fmt|nlohmann|protozero)/|mimalloc|zlib|backtrace|elfutils"
       "a public header may include only public and system headers" include/*)
forbid("\\.\\./" "name the header by its path from the root" include/*)

foreach(layer IN LISTS LAYERS)
  list(POP_FRONT later)
  list(JOIN later "|" names)
  set(files ${layer}/* include/weft/${layer}/*)
  forbid("(weft/)?(${names})/" "${layer} may include only the layers before it" ${files})
  forbid("\\.\\./" "name the header by its path from the root" ${layer}/*)
  if(NOT layer STREQUAL "capi")
    forbid("weft/weft\\.h" "the umbrella header would bring in later layers" ${files})
  endif()
endforeach()
