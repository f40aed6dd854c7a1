from collections.abc import Callable

__version__: str

def arrays_open(
    columns: tuple[tuple[object, ...], ...], mapped_bytes: int, owner: object, /
) -> object:
    """A source of arrays, which keeps `owner` alive.

    A column is its encoded name, file descriptor or -1, offset in that file or address, shape,
    strides in bytes, type, bytes in an element, whether those are swapped, type in batches,
    (scale, offset) or None, and its parts or None. Shape and strides are packed int64 values.
    Parts are the members of a brim_parts, and are borrowed. Their files have `mapped_bytes`.
    """

def file_map(descriptor: int, size: int, /) -> tuple[int, object]:
    """The address of a file's first bytes, and what keeps them mapped with no descriptor."""

def scatter(pieces: list[tuple[object, object, int]], /) -> bool:
    """Fills arrays, each from a contiguous one of as many bytes. False if a file has no room.

    A piece is a target, a source, and the bytes in an element of the target.
    """

def zero_fill_begin(start: int, end: int, /) -> None:
    """Has this thread read zeros from a mapping where its file has gone, and not crash."""

def zero_fill_end() -> bool:
    """Ends that, and says whether it happened."""

def row_numbers_open(rows: int, /) -> object:
    """A source of one int64 column, in which each row holds its own number."""

def feed_copy(feed: object, columns: tuple[object, ...], rows: int, /) -> object:
    """A batch that is a copy of the columns: contiguous arrays, or for strings tuples of bytes."""

def arrays_watch(source: object, path: bytes, version: bytes, descriptor: int, /) -> None:
    """Has the source fail if a file changes. It borrows `path`, and `descriptor`, which is that of
    a file that a column maps, or -1."""

def file_version(descriptor: int, start: int = -1, size: int = 0, /) -> bytes:
    """What tells a file as it is now from any later state; or, given a range, only those bytes."""

def file_crc32(descriptor: int, start: int, size: int, crc: int, /) -> int:
    """Continues a zip file's checksum over a range."""

def launcher_rank() -> tuple[int, int]:
    """(rank, world) as torchrun, MPI or Slurm gives them, and (0, 1) outside those."""

def source_count(source: object, /) -> int:
    """The number of rows, which may take a pass over the source."""

def source_is_sequential(source: object, /) -> bool: ...
def order_share(order: tuple[object, ...], source_rows: int, batch_rows: int, /) -> tuple[int, int]:
    """The batches of the order's rank, and its rows before the order's first batch."""

def feed_create(source: object, batch_rows: int, threads: int, device: int = -1, /) -> object:
    """Starts a feed's threads, which stop with it. For a `device`, batches are pinned."""

def feed_gather(feed: object, rows: bytes, /) -> object:
    """A batch of the rows, which are given as packed int64 values."""

def epoch_start(feed: object, order: tuple[object, ...], /) -> object:
    """Takes a brim._data.order.Order. The epoch stops when the result is dropped."""

def epoch_next(epoch: object, /) -> object | None:
    """The next batch, or None after the last. One thread at a time may call this on an epoch."""

def use_numpy(functions: object, /) -> None:
    """Takes the capsule that holds NumPy's C functions. Raises ImportError for an unknown ABI."""

def sample_store(arrays: object, slot: int, sample: object, /) -> bool:
    """Copies each leaf to a row of its array. False if one is not just like such a row."""

def window_create(arrays: tuple[object, ...], slots: int, order: tuple[object, ...], /) -> object:
    """Orders a generator's samples, each of which is stored in one row, or slot, of the arrays."""

def window_free_slot(window: object, /) -> int:
    """The slot for the next sample, or -1 if the window is full."""

def window_add(window: object, /) -> int:
    """Says that a sample is in that slot, and returns the next."""

def window_draw(window: object, count: int, /) -> bytes:
    """Frees the slots of a batch, and returns them as packed int64 values."""

def window_unmixed_column(window: object, /) -> int:
    """An array by which the samples come sorted over more than the window holds, or -1."""

def batch_arrays(batch: object, dtypes: tuple[object, ...], /) -> tuple[object, ...]:
    """The columns as arrays, each of which takes its own memory out of the batch. Call it once.

    Each NumPy type must match its column's, and be `object` for strings, which are copied.
    """

def upload_start(batch: object, device: int, /) -> object:
    """Queues a batch's copy to the card. The batch is used up."""

def upload_wait(upload: object, /) -> list[tuple[object, tuple[int, ...]]]:
    """Waits for the copy, and returns an upload of each column alone, with its shape."""

def upload_export(column: object, device: int, versioned: bool, /) -> object:
    """A DLPack capsule of such a column, which keeps it alive."""

def upload_context(device: int, /) -> int:
    """A number that changes when the device is reset, which frees pinned memory. Starts CUDA."""

def stats(device: int, /) -> dict[str, int]:
    """The figures of a device's pool: all zero until the program has started CUDA."""

def release() -> int:
    """Gives every pool's idle memory back, and returns the bytes."""

def set_limit(device: int, is_direct: bool, limit: int, /) -> None:
    """Bounds a card's stream-ordered blocks, or else its memory from cuMemAlloc and cuMemCreate.

    The program must have started CUDA.
    """

def expect_headroom() -> None:
    """Says that the job's framework would leave the libraries their headroom by itself."""

def expect_autotuning() -> None:
    """Refuses TensorFlow's autotuning the large workspaces that would make the job overflow."""

def rebalance() -> None:
    """Brings host pages back to the cards, as far as what is live now leaves room."""

FLUSHES: int
"""A caller that answers a refusal by freeing its idle cache, and asks again."""
KEEPS_TO_ITSELF: int
"""A caller that will never ask for an IPC handle to its memory."""

def describe_library(name: str, traits: int, has: bool, /) -> None:
    """Gives or takes traits of the calls that come from the shared library with this file name."""

def flush_here(flushes: bool, /) -> None:
    """Says whether this thread's calls have the trait FLUSHES, wherever they come from."""

def count_probes(added: int, /) -> None:
    """Brackets, with 1 and -1, a stretch in which what does not fit on the card is refused."""

def cards_with_pools() -> int:
    """A bit for each device that has a pool. After the first, the settings are not read again."""

def overflow_state(device: int, /) -> dict[str, bool]:
    """`is_allowed`, `has_host_pages`, `is_overflowing`, and `is_paused`, as during a capture.

    The program must have started CUDA.
    """

def has_captured() -> bool:
    """Whether any library in this process has begun to capture a CUDA graph."""

def on_pressure(handler: Callable[[], None] | None, /) -> None:
    """Sets what the main thread calls after a card is nearly full, overflows or has room again."""

def note_pressure() -> None:
    """Has that handler called, from any thread."""

def discard(address: int, size: int, /) -> int:
    """Takes the memory from a part of a cuMemAlloc block that nothing will ever touch again.

    Returns the bytes, which are 0 unless the block is made of brim's pages.
    """

def link_open(device: int, /) -> object:
    """The way between a card and its offload buffers. src/runtime/offload.h has the contracts."""

def link_note_demand(link: object, size: int, /) -> None: ...
def link_allocate(link: object, size: int, /) -> int:
    """The address of a new buffer. Raises MemoryError if the host has no room."""

def link_free(link: object, address: int, /) -> bool:
    """Waits for the card and frees a buffer. False if it cannot, as during a capture."""

def link_copy(link: object, inward: bool, to: int, source: int, size: int, stream: int, /) -> int:
    """Queues a copy behind the work on `stream`, and returns its ticket."""

def link_await(link: object, ticket: int, stream: int, /) -> None:
    """Makes later work on `stream` wait for a copy."""

def link_budget(link: object, /) -> int:
    """What the job may hold on the card."""

def link_bytes_on_host(link: object, address: int, size: int, /) -> int: ...
def offload_keep_clear(demand: bytearray, large: int, /) -> None: ...
def offload_pack(
    demand: bytearray,
    spans: bytearray,
    budget: int,
    events: bytearray,
    blocks: bytearray,
    holes: bytearray,
    block_of_span: bytearray,
    limit: int,
    /,
) -> tuple[int, int]:
    """See src/pool/offload_packing.h. Changes `spans`, and gives the waste and the shortfall."""

def offload_plan(demand: bytearray, spans: bytearray, budget: int, /) -> int:
    """See src/pool/offload_plan.h. Both arrays hold 64-bit words, and are changed in place."""

def offload_spread(sizes: bytearray, wanted: int, /) -> bytearray:
    """The same. Returns a flag for each size."""

def describe_device(device: int, /) -> tuple[int, bool]:
    """A device's size, and whether its driver has the default pool that brim stands in for."""

def load_shim(path: bytes, /) -> bool:
    """Puts the shim before the driver. False if the driver was loaded first."""

def say(text: str, /) -> None:
    """Prints one `brim: ...` line, unless brim was told to be quiet."""

def records_open(
    paths: tuple[bytes, ...],
    features: tuple[tuple[object, ...], ...],
    skip_damaged: bool,
    max_record_bytes: int,
    window_bytes: int,
    /,
) -> object:
    """A source of TFRecord files. With a window of 0, compressed files are read from a copy.

    A feature is its name, its type, whether it is raw, whether it is variable, its packed shape,
    and the bytes of its default or None.
    """

def records_plan_columns(source: object, /) -> None:
    """Checks the features, or infers them if there are none. Only a count may come first."""

def records_inferred(source: object, number: int, /) -> tuple[bytes, str, bool, bytes] | None:
    """An inferred feature's name and type, whether it is variable, and its packed shape; or None
    past the last."""

def records_any_compressed(source: object, /) -> bool: ...
def records_try_copy(source: object, /) -> None:
    """Before the first count, which then keeps what it inflates if there is room to spare."""

def records_copy(source: object, /) -> object | None:
    """After the count: a random-access source over what it kept."""

def records_skipped(source: object, number: int, /) -> bytes | None:
    """What a counted source passes over in one place, or None past the last."""

def record_writer_create(path: bytes, compression: int, /) -> object:
    """Starts a hidden file, which is deleted if the result is dropped before it is published."""

def record_writer_write(
    writer: object, columns: tuple[tuple[object, ...], ...], rows: int, /
) -> None:
    """A column is its name, its type, whether it is raw, its address and its packed row starts."""

def record_writer_finish(writer: object, /) -> None:
    """Puts the file on the disk, still hidden."""

def record_writer_publish(writer: object, /) -> None:
    """Gives the file its name."""

def mark(begins: bool, name: str, number: int, /) -> None:
    """Marks where a call or an epoch begins or ends in the job's trace, if it has one."""

def start_trace() -> bool: ...
def mark_step(is_update: bool, name: str, held: int, tensors: int, /) -> None: ...
def expect_steps() -> None: ...
def note_step(device: int, name: str, live: int, blocks: int, /) -> None: ...
def note_figure(device: int, kind: int, value: int, /) -> None: ...
def set_libraries(parts: tuple[str, ...], home: str, /) -> None: ...
def user_line() -> str | None: ...
def label(role: int, holder: str | None = None, line: str | None = None, /) -> int: ...
def label_process(label: int, /) -> None: ...
def relabel(address: int, label: int, /) -> None: ...
def note_part(size: int, label: int, /) -> None: ...
def claim(label: int, /) -> None: ...
def trace_torch_tensors(has_cache: bool, backward_label: int, /) -> bool: ...
def stop_torch_lines() -> None: ...
def set_torch_scope(label: int, /) -> None: ...
def memory_is_private(start: int, end: int, /) -> bool:
    """Whether these addresses are anonymous memory that no other process or mapping shares."""

def snapshot_room() -> int:
    """The bytes of the largest copy that RAM has room for now."""

def checksum_rows(checksums: int, column: int, rows: int, row_bytes: int, /) -> None:
    """Continues a uint32 for each row of a contiguous column. Both are given by address."""

def batches_join(batches: object, targets: list[tuple[int, int]], /) -> list[int]:
    """Copies an iterable's batches end to end, and returns the rows of each.

    A target is the address and the size of the memory for one column, which has no strings.
    """
