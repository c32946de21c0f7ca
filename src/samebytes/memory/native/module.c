/* The Python module around search.c. _search.pyi gives its interface. */
#include <Python.h>

#include "search.h"

enum { SIZE, ALIGNMENT, FIRST_RUN, RUNS, TWIN, PRIORITY, OFFSETS, ARRAYS };

static PyObject *search_offsets(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer arrays[ARRAYS];
    long long sections, capacity, budget;
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*y*y*w*LLL", &arrays[SIZE], &arrays[ALIGNMENT],
                          &arrays[FIRST_RUN], &arrays[RUNS], &arrays[TWIN], &arrays[PRIORITY],
                          &arrays[OFFSETS], &sections, &capacity, &budget))
        return NULL;
    struct problem problem = {
        .buffers = arrays[SIZE].len / (Py_ssize_t)sizeof(int64_t),
        .sections = sections,
        .orders = arrays[PRIORITY].len / arrays[SIZE].len,
        .size = arrays[SIZE].buf,
        .alignment = arrays[ALIGNMENT].buf,
        .first_run = arrays[FIRST_RUN].buf,
        .runs = arrays[RUNS].buf,
        .twin = arrays[TWIN].buf,
        .priority = arrays[PRIORITY].buf,
    };
    int64_t steps = budget;
    enum outcome outcome = search(&problem, capacity, &steps, arrays[OFFSETS].buf, PyErr_CheckSignals);
    for (int index = 0; index < ARRAYS; index++)
        PyBuffer_Release(&arrays[index]);
    if (PyErr_Occurred())
        return NULL;
    return outcome == NO_MEMORY ? PyErr_NoMemory() : Py_BuildValue("iL", outcome, budget - steps);
}

static PyMethodDef methods[] = {{"search", search_offsets, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_search", .m_methods = methods};

PyMODINIT_FUNC PyInit__search(void) { return PyModule_Create(&definition); }
