project('classify', 'c', meson_version: '>= 0.60')

digits = custom_target(
  input: '../digits/digits.onnx',
  output: ['libdigits.a', 'digits.h'],
  depfile: 'digits.d',
  command: [find_program('ingot'), 'compile', '@INPUT@', '-o', '@OUTDIR@', '--depfile', '@DEPFILE@'],
)

executable(
  'classify',
  '../digits/main.c',
  digits,
  dependencies: [dependency('threads'), meson.get_compiler('c').find_library('m')],
)
