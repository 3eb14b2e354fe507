project(
  'csvm',
  meson_version: '>=1.2',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'b_ndebug=true'],
)

py = import('python').find_installation(pure: false)
compiled = add_languages('cpp', required: false, native: false)

install_subdir(
  'src/csvm',
  install_dir: py.get_install_dir(pure: not compiled),
  exclude_files: ['loops/meson.build'],
)

# With no compiler the wheel is pure and the loops run interpreted.
if compiled
  subdir('src/csvm/loops')
endif
