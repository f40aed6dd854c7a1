target_sources(brim_objects PRIVATE
  assemble.c blocks.c board.c budget.c check.c compaction.c direct.c direct_free.c direct_records.c
  direct_usage.c frames.c free_space.c give_back.c handles.c heap.c lasting.c ledger.c moves.c
  offload_packing.c offload_plan.c page_table.c placement.c planner.c pool.c queries.c recovery.c regions.c
  request.c room.c stitches.c stream_cache.c supply.c window.c)

# Pairing the heap's stores into vectors stalls the loads that follow them.
set_source_files_properties(blocks.c TARGET_DIRECTORY brim_objects
                            PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
