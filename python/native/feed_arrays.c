/* Opens a source of arrays from their descriptions, and looks after their files. */
#include "feed.h"

#include "brim/arrays.h"
#include "feed/parts.h"
#include "feed/scatter.h"
#include "feed/watch.h"
#include "feed/zero_fill.h"

#include <string.h>
#include <sys/mman.h>

static const char MAPPING[] = "brim.mapping";

static const char *const type_names[] = {
    [BRIM_BOOL] = "bool",       [BRIM_INT8] = "int8",           [BRIM_INT16] = "int16",
    [BRIM_INT32] = "int32",     [BRIM_INT64] = "int64",         [BRIM_UINT8] = "uint8",
    [BRIM_UINT16] = "uint16",   [BRIM_UINT32] = "uint32",       [BRIM_UINT64] = "uint64",
    [BRIM_FLOAT16] = "float16", [BRIM_BFLOAT16] = "bfloat16",   [BRIM_FLOAT32] = "float32",
    [BRIM_FLOAT64] = "float64", [BRIM_COMPLEX64] = "complex64", [BRIM_COMPLEX128] = "complex128",
    [BRIM_OPAQUE] = "opaque",   [BRIM_STRING] = "string",
};

int native_parse_type(PyObject *name, void *type) {
    for (size_t i = 0; PyUnicode_Check(name) && i < sizeof type_names / sizeof *type_names; i++) {
        if (PyUnicode_CompareWithASCIIString(name, type_names[i]) == 0) {
            *(brim_type *)type = (brim_type)i;
            return 1;
        }
    }
    PyErr_Format(PyExc_ValueError, "the feed has no element type %R", name);
    return 0;
}

/* CPython aligns the contents as it does any object. */
int native_parse_integers(PyObject *bytes, void *integers) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0) {
        return 0;
    }
    *(native_integers *)integers =
        (native_integers){(const int64_t *)data, (size_t)size / sizeof(int64_t)};
    return 1;
}

/* What a brim_column points to. */
typedef struct column_details {
    brim_file_place file;
    brim_scaling scaling;
} column_details;

static int parse_parts(PyObject *description, void *parsed) {
    brim_parts *parts = parsed;
    *parts = (brim_parts){0};
    if (description == Py_None) {
        return 1;
    }
    native_integers firsts;
    native_integers addresses;
    native_integers buckets;
    native_integers mappings;
    int shift;
    unsigned long long offsets;
    long long rows;
    int is_text;
    if (!PyArg_Parse(description, "(O&O&O&iO&KLp)", native_parse_integers, &firsts,
                     native_parse_integers, &addresses, native_parse_integers, &buckets, &shift,
                     native_parse_integers, &mappings, &offsets, &rows, &is_text)) {
        return 0;
    }
    *parts = (brim_parts){
        .firsts = firsts.values,
        .addresses = addresses.values,
        .buckets = buckets.values,
        .shift = shift,
        .mappings = mappings.values,
        .mapping_count = mappings.count / 2,
        .offsets = (const int64_t *)(uintptr_t)offsets,
        .rows = rows,
        .is_text = is_text,
    };
    return 1;
}

static int parse_column(PyObject *description, brim_column *column, brim_parts *parts,
                        column_details *details) {
    long long place;
    native_integers shape;
    native_integers strides;
    Py_ssize_t element_bytes;
    int swapped;
    PyObject *scaling;
    if (!PyArg_Parse(description, "(yiLO&O&O&npO&OO&)", &column->name, &details->file.descriptor,
                     &place, native_parse_integers, &shape, native_parse_integers, &strides,
                     native_parse_type, &column->type, &element_bytes, &swapped, native_parse_type,
                     &column->batch_type, &scaling, parse_parts, parts)) {
        return 0;
    }
    if (shape.count != strides.count) {
        PyErr_SetString(PyExc_ValueError, "a column needs one stride for each axis");
        return 0;
    }
    bool in_file = details->file.descriptor >= 0;
    details->file.offset = place;
    column->data = in_file ? NULL : (const void *)(uintptr_t)place;
    column->file = in_file ? &details->file : NULL;
    column->rank = (int)shape.count;
    column->shape = shape.values;
    column->strides = strides.values;
    column->opaque_bytes = (size_t)element_bytes;
    column->swapped = swapped;
    column->scaling = scaling == Py_None ? NULL : &details->scaling;
    return !column->scaling ||
           PyArg_Parse(scaling, "(dd)", &details->scaling.scale, &details->scaling.offset);
}

static PyObject *open_columns(PyObject *descriptions, brim_column *columns, size_t count,
                              uint64_t mapped_bytes, PyObject *owner) {
    brim_parts *parts = (brim_parts *)(columns + count);
    column_details *details = (column_details *)(parts + count);
    for (size_t i = 0; i < count; i++) {
        if (!parse_column(PyTuple_GetItem(descriptions, (Py_ssize_t)i), &columns[i], &parts[i],
                          &details[i])) {
            return NULL;
        }
    }
    brim_source *source;
    brim_error error;
    brim_status status =
        brim_arrays_open_parts(columns, parts, count, mapped_bytes, &source, &error);
    return status == BRIM_OK ? native_wrap_source(source, owner) : native_raise(status, &error);
}

static PyObject *arrays_open(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *descriptions;
    PyObject *owner;
    unsigned long long mapped_bytes;
    if (!PyArg_ParseTuple(arguments, "O!KO", &PyTuple_Type, &descriptions, &mapped_bytes, &owner)) {
        return NULL;
    }
    size_t count = (size_t)PyTuple_Size(descriptions);
    brim_column *columns =
        PyMem_Malloc(count * (sizeof *columns + sizeof(brim_parts) + sizeof(column_details)));
    if (!columns) {
        return PyErr_NoMemory();
    }
    PyObject *source = open_columns(descriptions, columns, count, mapped_bytes, owner);
    PyMem_Free(columns);
    return source;
}

static void unmap(PyObject *capsule) {
    munmap(PyCapsule_GetPointer(capsule, MAPPING), (size_t)PyCapsule_GetContext(capsule));
}

static PyObject *file_map(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int descriptor;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "in", &descriptor, &size)) {
        return NULL;
    }
    void *data = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) {
        return PyErr_SetFromErrno(PyExc_OSError);
    }
    PyObject *capsule = PyCapsule_New(data, MAPPING, unmap);
    if (!capsule) {
        munmap(data, (size_t)size);
        return NULL;
    }
    PyCapsule_SetContext(capsule, (void *)size);
    return Py_BuildValue("KN", (unsigned long long)(uintptr_t)data, capsule);
}

static PyObject *zero_fill_begin(PyObject *Py_UNUSED(module), PyObject *arguments) {
    unsigned long long start;
    unsigned long long end;
    if (!PyArg_ParseTuple(arguments, "KK", &start, &end)) {
        return NULL;
    }
    brim_zero_fill_begin(start, end);
    return Py_BuildValue("");
}

static PyObject *zero_fill_end(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return PyBool_FromLong(brim_zero_fill_end());
}

static PyObject *file_version(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int descriptor;
    long long start = -1;
    long long size = 0;
    if (!PyArg_ParseTuple(arguments, "i|LL", &descriptor, &start, &size)) {
        return NULL;
    }
    brim_file_version version;
    const char *fault = start < 0 ? brim_file_version_read(&version, descriptor)
                                  : brim_file_version_read_part(&version, descriptor, start, size);
    return fault ? PyErr_Format(PyExc_OSError, "%s", fault)
                 : PyBytes_FromStringAndSize((const char *)&version, sizeof version);
}

static PyObject *file_crc32(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int descriptor;
    unsigned long long start;
    unsigned long long size;
    uint32_t crc;
    if (!PyArg_ParseTuple(arguments, "iKKI", &descriptor, &start, &size, &crc)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    const char *fault = brim_file_crc32(descriptor, start, size, &crc);
    PyEval_RestoreThread(thread);
    return fault ? PyErr_Format(PyExc_OSError, "%s", fault) : PyLong_FromUnsignedLong(crc);
}

static bool parse_scattered(PyObject *description, brim_scattered *piece) {
    PyObject *objects[2];
    Py_ssize_t element_bytes;
    if (!PyArg_Parse(description, "(OOn)", &objects[0], &objects[1], &element_bytes)) {
        return false;
    }
    const native_array *target = native_as_array(objects[0]);
    const native_array *source = native_as_array(objects[1]);
    if (!target || !source || !(source->flags & NATIVE_CONTIGUOUS) || target->rank < 1 ||
        target->rank > BRIM_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "only arrays of 1 to %d axes can be copied", BRIM_MAX_RANK);
        return false;
    }
    brim_column column = {.data = target->data,
                          .rank = target->rank,
                          .shape = (const int64_t *)target->shape,
                          .strides = (const int64_t *)target->strides,
                          .opaque_bytes = (size_t)element_bytes};
    brim_scatter_plan(piece, &column, source->data);
    return true;
}

static PyObject *scatter(PyObject *Py_UNUSED(module), PyObject *list) {
    Py_ssize_t count = PyList_Size(list);
    if (count < 0) {
        return NULL;
    }
    brim_scattered *pieces = PyMem_Calloc((size_t)count, sizeof *pieces);
    if (!pieces) {
        return PyErr_NoMemory();
    }
    bool is_parsed = true;
    for (Py_ssize_t i = 0; is_parsed && i < count; i++) {
        is_parsed = parse_scattered(PyList_GetItem(list, i), &pieces[i]);
    }
    PyThreadState *thread = PyEval_SaveThread();
    bool is_written = is_parsed && brim_scatter(pieces, (size_t)count);
    PyEval_RestoreThread(thread);
    PyMem_Free(pieces);
    return is_parsed ? PyBool_FromLong(is_written) : NULL;
}

static PyObject *arrays_watch(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    brim_watched_file file = {.name_is_path = true};
    const char *version;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "Oyy#i", &capsule, &file.name, &version, &size,
                          &file.descriptor)) {
        return NULL;
    }
    brim_source *source = PyCapsule_GetPointer(capsule, NATIVE_SOURCE);
    if (!source || size != sizeof file.version) {
        return source ? PyErr_Format(PyExc_ValueError, "this is no file's version") : NULL;
    }
    memcpy(&file.version, version, sizeof file.version);
    file.is_mapped = file.descriptor >= 0;
    brim_error error;
    brim_status status = brim_arrays_watch(source, &file, &error);
    return status == BRIM_OK ? Py_BuildValue("") : native_raise(status, &error);
}

static PyMethodDef functions[] = {
    {"file_map", file_map, METH_VARARGS, NULL},
    {"zero_fill_begin", zero_fill_begin, METH_VARARGS, NULL},
    {"zero_fill_end", zero_fill_end, METH_NOARGS, NULL},
    {"file_version", file_version, METH_VARARGS, NULL},
    {"file_crc32", file_crc32, METH_VARARGS, NULL},
    {"scatter", scatter, METH_O, NULL},
    {"arrays_watch", arrays_watch, METH_VARARGS, NULL},
    {"arrays_open", arrays_open, METH_VARARGS, NULL},
    {0},
};

int native_add_feed_arrays(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
