/* One page at two addresses, which take turns with no wait between, as in the pool's stitches. */
#include "check/rows/rows.h"
#include "check/trial/contents.h"
#include "check/trial/kernels.h"
#include "pool/pool.h"

#include <stdlib.h>

enum { TURNS = 4 };

static void try_aliases_in(brim_device *card, brim_place place) {
    const brim_device_calls *calls = card->calls;
    brim_range both = {.size = 2 * card->page_size};
    brim_frame frames[2];
    size_t done = 0;
    brim_error error;
    REQUIRE(calls->reserve(card, both.size, &both.start, &error) == BRIM_OK &&
                calls->create(card, place, frames, 1, &done, &error) == BRIM_OK,
            "%s", error.message);
    frames[1] = frames[0];
    REQUIRE(calls->map(card, both.start, frames, 2, &done, &error) == BRIM_OK &&
                calls->set_access(card, both, true, &error) == BRIM_OK,
            "%s", error.message);

    uint32_t *words = new_words(PAGE, 1);
    upload(both.start, words, PAGE);
    occupy_stream(A_WHILE);
    for (uint64_t turn = 0; turn < TURNS; turn++) {
        brim_cu_address alias = both.start + turn % 2 * card->page_size;
        launch_mix(alias, alias, PAGE);
        mix_words(words, PAGE);
    }
    REQUIRE(holds(both.start, words, PAGE), "a page %s gave other values at its second address",
            place == BRIM_CARD ? "on the card" : "on the host");
    free(words);
    calls->unmap(card, both, NULL);
    calls->destroy(card, frames, 1);
    calls->unreserve(card, both, NULL);
}

void try_aliases(void) {
    start_pool(2 * PAGE);
    brim_device card = *FUNCTION(brim_pool_device)(the_pool());
    for (brim_place place = 0; place < BRIM_PLACES; place++) {
        try_aliases_in(&card, place);
    }
}
