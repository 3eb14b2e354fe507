# Lets the compiler reorder a sum, which is what makes dot products vectorise. Unlike
# -ffast-math it keeps NaN, infinity and subnormals, and sets no process-wide mode.
reordered = ['-fassociative-math', '-fno-signed-zeros', '-fno-trapping-math', '-fno-math-errno']
# Decimal conversion relies on every operation being rounded as written.
as_written = ['-ffp-contract=off']

# For loops that get one array as two types. Elsewhere it would stop sums of rows from vectorising.
aliased = ['-fno-strict-aliasing']

# module: [its flags, whether wider vectors pay]
modules = {
  'cholesky': [reordered, true],
  'clusters': [reordered, true],
  'crammer_singer': [reordered, false],
  'fourier': [reordered, true],
  'kernels': [reordered, true],
  'lasso': [reordered, false],
  'leaves': [reordered, true],
  'linear': [reordered, true],
  'logistic': [reordered, true],
  'powerset': [[], false],
  'printer': [as_written, false],
  'rows': [reordered, true],
  'scaling': [reordered, true],
  'scanner': [as_written, false],
  'shuffle': [[], false],
  'smo': [reordered + aliased, true],
  'trees': [reordered, true],
  'votes': [reordered, false],
}
# What a module imports besides vectors.py.
borrowed = {'printer': ['scanner.py'], 'smo': ['kernels.py']}

cpp = meson.get_compiler('cpp')
pythran = find_program('pythran')
headers = run_command(
  py,
  '-c', 'import numpy, pythran; print(numpy.get_include()); print(pythran.get_include())',
  check: true,
).stdout().strip().splitlines()

common = ['-DENABLE_PYTHON_MODULE', '-D__PYTHRAN__=3', '-DPYTHRAN_BLAS_NONE']
common += cpp.get_supported_arguments('-w', '-fwrapv')
foreach folder : headers
  common += '-I' + folder
endforeach

levels = {'base': []}
foreach level : ['v3', 'v4']
  march = '-march=x86-64-' + level
  if host_machine.cpu_family() == 'x86_64' and cpp.has_argument(march)
    levels += {level: [march]}
  endif
endforeach

foreach module, recipe : modules
  foreach level, march : levels
    if level == 'base' or recipe[1]
      name = module + '_' + level
      source = custom_target(
        input: module + '.py',
        depend_files: ['vectors.py'] + borrowed.get(module, []),
        output: name + '.cpp',
        command: [pythran, '-E', '@INPUT@', '-o', '@OUTPUT@'],
      )
      py.extension_module(
        name,
        source,
        cpp_args: common + march + cpp.get_supported_arguments(recipe[0]),
        install: true,
        subdir: 'csvm/loops',
      )
    endif
  endforeach
endforeach
