target_sources(brim_command PRIVATE check.c show.c)

# What a program needs to try brim through the driver's own calls. The tests' gpu-probe has it too.
add_library(brim_trial_parts OBJECT
  trial/blocks.c trial/capture.c trial/churn.c trial/contents.c trial/driver.c trial/kernels.c)
target_include_directories(brim_trial_parts PUBLIC
  .. ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(brim_trial_parts PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_executable(brim-trial trial/main.c
  rows/access.c rows/aliases.c rows/captures.c rows/find_library.c rows/libraries.c rows/moves.c
  rows/nodes.c rows/operands.c rows/process.c rows/requests.c rows/shim.c rows/streams.c
  rows/transfers.c)
target_link_libraries(brim-trial PRIVATE brim_trial_parts)
set_target_properties(brim-trial PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/brim)
install(TARGETS brim-trial DESTINATION ${CMAKE_INSTALL_LIBDIR}/brim)
