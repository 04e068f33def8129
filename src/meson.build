# The core is a second top-level package, so that the checkout's `regfast/` can use an installed one.

layers = {
  'base': ['kernels', 'lapack', 'memory', 'team', 'products'],
  'design': [
    'design', 'matrix', 'sketch', 'outputs', 'in_place', 'dense', 'sparse_matrix', 'sparse_product', 'level_codes',
    'sparse', 'moments',
    'byte_sketch', 'call_matrix', 'call_sketch', 'calls', 'whole_block',
  ],
  'family': ['family', 'gaussian', 'binomial', 'multinomial', 'tweedie', 'risk_sets', 'cox',
             'huber', 'smooth', 'links', 'negative_binomial', 'ordinal', 'softmax_walk'],
  'penalty': ['working_set', 'penalty', 'groups', 'sparse_groups', 'concave'],
  'loss': ['loss', 'from_data', 'from_moments', 'from_passes'],
  'quadratic': ['softmax_hessian', 'float32_hessian', 'hessian', 'model', 'anderson', 'factor', 'costs', 'newton',
                'class_hessian', 'inner_solver', 'sparse_gram', 'call_hessian'],
  'point': ['screening', 'certificate', 'stepper', 'admission', 'point', 'separation'],
  'kinked': ['tableau', 'simplex', 'multipliers'],
  'batch': ['lanes', 'lane_model', 'lane_sweeps', 'batch', 'dense_batch', 'sparse_batch', 'choice'],
  'path': ['record', 'driver'],
}
# The .pxd files that belong to no module.
headers = {
  'base': ['required', 'table'],
  'penalty': ['elastic_net'],
  'quadratic': ['refresh'],
}

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512vl', '-mavx512bw', '-mavx512dq', '-mfma'],
  }
endif

cython = meson.get_compiler('cython')

# SciPy names the integer type of its BLAS from version 1.18; before that it is always `int`.
blas_int = 'from scipy.linalg.cython_blas cimport blas_int'
declarations = [configure_file(
  input: 'blas_int.pxi.in', output: 'blas_int.pxi',
  configuration: {
    'BLAS_INT': cython.compiles(blas_int) ? blas_int : 'ctypedef int blas_int',
  },
)]

checked = get_option('buildtype').startswith('debug').to_string('True', 'False')
cython_args = [
  '-3', '-I', meson.current_source_dir(), '-I', meson.current_build_dir(),
  '-X', 'boundscheck=' + checked, '-X', 'initializedcheck=' + checked,
  '-X', 'wraparound=False', '-X', 'cdivision=True', '-X', 'cpow=True', '-X', 'auto_pickle=False',
  '--shared', '_regfast.cython_support',
]
c_args = ['-fno-math-errno', '-fno-trapping-math']
c_args += '-DCYTHON_INLINE=inline __attribute__((always_inline))'
c_args += meson.get_compiler('c').get_supported_arguments('-Wno-maybe-uninitialized')
# These modules loop over sparse columns, which the compiler's vectoriser slows down.
gathering = ['sparse', 'level_codes', 'sparse_matrix', 'sparse_product', 'softmax_hessian', 'sparse_gram', 'hessian', 'model']
scalar_loops = ['-fno-tree-vectorize', '-fno-unroll-loops']
# These only pass calls on, so optimising them fully would cost build time and gain nothing.
glue = ['kernels', 'lapack', 'from_passes', 'choice', 'driver']
glue_args = get_option('debug') ? [] : ['-O1']
libm = meson.get_compiler('c').find_library('m', required: false)

# Cython's code for memoryviews is built once, not into every module.
py.extension_module(
  'cython_support',
  custom_target(
    output: 'cython_support.c',
    command: [cython.cmd_array(), '-3', '--generate-shared', '@OUTPUT@'],
  ),
  c_args: glue_args, subdir: '_regfast', install: true,
)

# Cython takes several times longer to start than to translate a module, so it runs once a layer.
foreach layer, modules : layers
  folder = '_regfast' / layer
  py.install_sources(folder / '__init__.py', subdir: folder)
  foreach name : modules + headers.get(layer, [])
    if fs.exists(folder / name + '.pxd')
      declarations += files(folder / name + '.pxd')
    endif
  endforeach
  sources = []
  outputs = []
  foreach module : modules
    sources += folder / module + '.pyx'
    outputs += module + '.c'
  endforeach
  translated = custom_target(
    layer, input: sources, output: outputs, depend_files: declarations,
    command: [cython.cmd_array(), cython_args, '@INPUT@', '-o', '@OUTDIR@'],
  )
  foreach i : range(modules.length())
    module = modules[i]
    py.extension_module(
      module, translated[i],
      c_args: c_args + (module in gathering ? scalar_loops : []) + (module in glue ? glue_args : []),
      dependencies: libm, subdir: folder, install: true,
    )
    if fs.exists(folder / module + '.pyi')
      py.install_sources(folder / module + '.pyi', subdir: folder)
    endif
  endforeach
endforeach

foreach name, flags : instruction_sets
  py.extension_module(
    'vector_' + name, '_regfast/base/vector.pyx',
    cython_args: cython_args + ['--module-name', '_regfast.base.vector_' + name],
    c_args: c_args + flags + ['-ffp-contract=fast'],
    include_directories: '_regfast/base', dependencies: libm, subdir: '_regfast/base', install: true,
  )
endforeach

configure_file(
  input: '_regfast/__init__.py', output: '__init__.py',
  configuration: {'VERSION': meson.project_version()},
  install_dir: py.get_install_dir() / '_regfast', install_tag: 'python-runtime',
)
py.install_sources('_regfast/py.typed', '_regfast/types.pyi', subdir: '_regfast')
