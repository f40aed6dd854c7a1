add_library(cuda_api_matches OBJECT cuda_api_matches.c)
target_include_directories(cuda_api_matches PRIVATE ${PROJECT_SOURCE_DIR}/src)
card_find_headers(newest_headers cu13 nvidia-cuda-runtime)
target_include_directories(cuda_api_matches SYSTEM PRIVATE ${newest_headers})

# The links that `brim run` would make. The tests find libcuda.so.1 among them first.
set(links ${CMAKE_CURRENT_BINARY_DIR}/links)
add_custom_target(shim_links
  COMMAND ${CMAKE_COMMAND} -E make_directory ${links}
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:brim_shim> ${links}/libcuda.so.1
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:card> ${links}/libbrim-driver.so
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:brim_aliases> ${links}/libbrim-aliases.so
  DEPENDS brim_shim)
foreach(name test_shim test_shim_blocks test_shim_contexts test_shim_handles test_shim_moves
             test_shim_seams test_shim_stitches test_shim_streams test_shim_stress)
  brim_add_test(${name} rig brim ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES BUILD_RPATH ${links})
  add_dependencies(${name} shim_links)
endforeach()

# The shim tells its callers apart by their libraries' names.
foreach(library c10_cuda nccl tensorflow_cc)
  add_library(${library} MODULE caller.c)
  target_link_libraries(${library} PRIVATE cuda_headers)
  foreach(name test_shim_blocks test_shim_handles test_shim_moves)
    target_compile_definitions(${name} PRIVATE CALLERS="${CMAKE_CURRENT_BINARY_DIR}")
    add_dependencies(${name} ${library})
  endforeach()
endforeach()

# The shim is built in, so that the linker can wrap its host allocations and the pool's.
get_target_property(shim_sources brim_shim SOURCES)
list(TRANSFORM shim_sources PREPEND ${PROJECT_SOURCE_DIR}/src/shim/)
brim_add_test(test_shim_faults rig brim_objects)
target_sources(test_shim_faults PRIVATE ${shim_sources})
target_link_options(test_shim_faults PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=tsearch,--wrap=fopen)

set_tests_properties(test_shim_faults test_shim_seams PROPERTIES LABELS one-thread)
