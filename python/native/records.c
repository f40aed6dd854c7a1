/* Opens a source of TFRecord files, and writes such files. A writer is a capsule. */
#include "feed.h"

#include "tfrecord/records.h"

static const char WRITER[] = "brim.record_writer";

static PyObject *none_or_raise(brim_status status, const brim_error *error) {
    return status == BRIM_OK ? Py_BuildValue("") : native_raise(status, error);
}

/* Each fills one item of an array from its description, which it borrows from. */
typedef int (*item_parser)(PyObject *description, void *item);

static int parse_path(PyObject *description, void *path) {
    return PyArg_Parse(description, "y", path);
}

static int parse_feature(PyObject *description, void *item) {
    brim_feature feature = {0};
    int raw;
    int variable;
    native_integers shape;
    Py_ssize_t fill_bytes;
    if (!PyArg_Parse(description, "(yO&ppO&z#)", &feature.name, native_parse_type, &feature.type,
                     &raw, &variable, native_parse_integers, &shape, &feature.fill, &fill_bytes)) {
        return 0;
    }
    feature.raw = raw;
    feature.variable = variable;
    feature.rank = (int)shape.count;
    feature.shape = shape.values;
    feature.fill_bytes = (size_t)fill_bytes;
    *(brim_feature *)item = feature;
    return 1;
}

static int parse_column(PyObject *description, void *item) {
    brim_record_column *column = item;
    int raw;
    unsigned long long data;
    native_integers starts;
    if (!PyArg_Parse(description, "(yO&pKO&)", &column->name, native_parse_type, &column->type,
                     &raw, &data, native_parse_integers, &starts)) {
        return 0;
    }
    column->raw = raw;
    column->data = (const void *)(uintptr_t)data;
    column->row_starts = starts.values;
    return 1;
}

/* An array for PyMem_Free, or NULL with an exception set. */
static void *parse_all(PyObject *tuple, item_parser parse, size_t item_bytes) {
    Py_ssize_t count = PyTuple_Size(tuple);
    char *items = count < 0 ? NULL : PyMem_Malloc((size_t)count * item_bytes);
    if (!items) {
        return count < 0 ? NULL : PyErr_NoMemory();
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!parse(PyTuple_GetItem(tuple, i), items + (size_t)i * item_bytes)) {
            PyMem_Free(items);
            return NULL;
        }
    }
    return items;
}

static PyObject *open_source(const brim_records_options *options) {
    brim_source *source;
    brim_error error;
    PyThreadState *thread = PyEval_SaveThread();
    brim_status status = brim_records_open_files(options, &source, &error);
    PyEval_RestoreThread(thread);
    return status == BRIM_OK ? native_wrap_source(source, NULL) : native_raise(status, &error);
}

static PyObject *records_open(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *paths;
    PyObject *features;
    int skip_damaged;
    Py_ssize_t limit;
    Py_ssize_t window;
    if (!PyArg_ParseTuple(arguments, "OOpnn", &paths, &features, &skip_damaged, &limit, &window)) {
        return NULL;
    }
    const char **parsed_paths = parse_all(paths, parse_path, sizeof(char *));
    brim_feature *parsed_features =
        parsed_paths ? parse_all(features, parse_feature, sizeof(brim_feature)) : NULL;
    PyObject *source = NULL;
    if (parsed_features) {
        source = open_source(&(brim_records_options){
            .paths = parsed_paths,
            .path_count = (size_t)PyTuple_Size(paths),
            .features = parsed_features,
            .feature_count = (size_t)PyTuple_Size(features),
            .skip_damaged = skip_damaged,
            .max_record_bytes = (size_t)limit,
            .window_bytes = (size_t)window,
        });
    }
    PyMem_Free(parsed_paths);
    PyMem_Free(parsed_features);
    return source;
}

static PyObject *records_plan_columns(PyObject *Py_UNUSED(module), PyObject *capsule) {
    brim_source *source = PyCapsule_GetPointer(capsule, NATIVE_SOURCE);
    if (!source) {
        return NULL;
    }
    brim_error error;
    PyThreadState *thread = PyEval_SaveThread();
    brim_status status = brim_records_plan_columns(source, &error);
    PyEval_RestoreThread(thread);
    return none_or_raise(status, &error);
}

static const brim_source *parse_source_and_number(PyObject *arguments, Py_ssize_t *number) {
    PyObject *capsule;
    return PyArg_ParseTuple(arguments, "On", &capsule, number)
               ? PyCapsule_GetPointer(capsule, NATIVE_SOURCE)
               : NULL;
}

static PyObject *records_inferred(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t number;
    const brim_source *source = parse_source_and_number(arguments, &number);
    const brim_feature *feature = source ? brim_records_feature(source, (size_t)number) : NULL;
    if (!feature) {
        return source ? Py_BuildValue("") : NULL;
    }
    const char *type = feature->type == BRIM_STRING    ? "string"
                       : feature->type == BRIM_FLOAT32 ? "float32"
                                                       : "int64";
    return Py_BuildValue("ysNy#", feature->name, type, PyBool_FromLong(feature->variable),
                         (const char *)feature->shape,
                         (Py_ssize_t)(feature->rank * sizeof *feature->shape));
}

static PyObject *records_any_compressed(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const brim_source *source = PyCapsule_GetPointer(capsule, NATIVE_SOURCE);
    return source ? PyBool_FromLong(brim_records_any_compressed(source)) : NULL;
}

static PyObject *records_try_copy(PyObject *Py_UNUSED(module), PyObject *capsule) {
    brim_source *source = PyCapsule_GetPointer(capsule, NATIVE_SOURCE);
    if (!source) {
        return NULL;
    }
    brim_records_try_copy(source);
    Py_RETURN_NONE;
}

static PyObject *records_copy(PyObject *Py_UNUSED(module), PyObject *capsule) {
    brim_source *source = PyCapsule_GetPointer(capsule, NATIVE_SOURCE);
    if (!source) {
        return NULL;
    }
    brim_source *copy = brim_records_copy(source);
    return copy ? native_wrap_source(copy, capsule) : Py_BuildValue("");
}

static PyObject *records_skipped(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t number;
    const brim_source *source = parse_source_and_number(arguments, &number);
    return source ? Py_BuildValue("y", brim_records_skipped(source, (size_t)number)) : NULL;
}

static void destroy_writer(PyObject *capsule) {
    brim_record_writer_destroy(PyCapsule_GetPointer(capsule, WRITER));
}

static PyObject *writer_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path;
    int compression;
    if (!PyArg_ParseTuple(arguments, "yi", &path, &compression)) {
        return NULL;
    }
    brim_record_writer *writer;
    brim_error error;
    brim_status status =
        brim_record_writer_create(path, (brim_compression)compression, &writer, &error);
    if (status != BRIM_OK) {
        return native_raise(status, &error);
    }
    PyObject *capsule = PyCapsule_New(writer, WRITER, destroy_writer);
    if (!capsule) {
        brim_record_writer_destroy(writer);
    }
    return capsule;
}

static PyObject *writer_write(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    PyObject *descriptions;
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(arguments, "OOn", &capsule, &descriptions, &rows)) {
        return NULL;
    }
    brim_record_writer *writer = PyCapsule_GetPointer(capsule, WRITER);
    brim_record_column *columns =
        writer ? parse_all(descriptions, parse_column, sizeof *columns) : NULL;
    if (!columns) {
        return NULL;
    }
    size_t count = (size_t)PyTuple_Size(descriptions);
    brim_error error;
    PyThreadState *thread = PyEval_SaveThread();
    brim_status status = brim_record_writer_write(writer, columns, count, (size_t)rows, &error);
    PyEval_RestoreThread(thread);
    PyMem_Free(columns);
    return none_or_raise(status, &error);
}

static PyObject *conclude(PyObject *capsule,
                          brim_status (*call)(brim_record_writer *, brim_error *)) {
    brim_record_writer *writer = PyCapsule_GetPointer(capsule, WRITER);
    if (!writer) {
        return NULL;
    }
    brim_error error;
    PyThreadState *thread = PyEval_SaveThread();
    brim_status status = call(writer, &error);
    PyEval_RestoreThread(thread);
    return none_or_raise(status, &error);
}

static PyObject *writer_finish(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return conclude(capsule, brim_record_writer_finish);
}

static PyObject *writer_publish(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return conclude(capsule, brim_record_writer_publish);
}

static PyMethodDef functions[] = {
    {"records_open", records_open, METH_VARARGS, NULL},
    {"records_plan_columns", records_plan_columns, METH_O, NULL},
    {"records_inferred", records_inferred, METH_VARARGS, NULL},
    {"records_any_compressed", records_any_compressed, METH_O, NULL},
    {"records_try_copy", records_try_copy, METH_O, NULL},
    {"records_copy", records_copy, METH_O, NULL},
    {"records_skipped", records_skipped, METH_VARARGS, NULL},
    {"record_writer_create", writer_create, METH_VARARGS, NULL},
    {"record_writer_write", writer_write, METH_VARARGS, NULL},
    {"record_writer_finish", writer_finish, METH_O, NULL},
    {"record_writer_publish", writer_publish, METH_O, NULL},
    {0},
};

int native_add_records(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
