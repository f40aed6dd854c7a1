brim_add_test(test_gather brim_objects)
brim_add_test(test_scatter brim_objects)
brim_add_test(test_feed brim_objects)
brim_add_test(test_epoch brim_objects)
brim_add_test(test_order brim_objects)
brim_add_test(test_parts brim_objects)

add_executable(feed_example ${PROJECT_SOURCE_DIR}/examples/feed/epochs.c)
target_link_libraries(feed_example PRIVATE brim)
add_test(NAME feed_example COMMAND feed_example)
set_tests_properties(feed_example PROPERTIES
                     PASS_REGULAR_EXPRESSION "epoch 1: 16 batches, mean 0.25\n$")
