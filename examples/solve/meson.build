project('solve', 'c')
executable('solve', 'solve.c', dependencies: dependency('lapack'))
