add_executable(twine builtins.c eval.c main.c read.c value.c)
target_link_libraries(twine PRIVATE weft::weft)
set_target_properties(twine PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
