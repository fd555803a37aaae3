# What the optimiser does to Ptrs is part of what these programs test.
target_compile_options(collector_random_program PRIVATE -O2)
target_compile_options(collector_scenario PRIVATE -O2)
