! The gradient of a loss that calls dgemm, dposv and dsyev, beside finite differences.
module model
  implicit none
  integer, parameter :: n = 4
contains
  subroutine loss(x, value) bind(c)
    real(8), intent(in) :: x(n, n)
    real(8), intent(out) :: value
    real(8) :: a(n, n), factor(n, n), b(n), w(n), work(100)
    integer :: i, j, info

    call dgemm("N", "T", n, n, n, 1d0, x, n, x, n, 0d0, a, n)
    do j = 1, n
      a(j, j) = a(j, j) + j
      b(j) = 1
      do i = 1, n
        factor(i, j) = a(i, j)
      end do
    end do
    call dposv("L", n, 1, factor, n, b, n, info)
    call dsyev("V", "L", n, a, n, w, work, 100, info)
    value = 0
    do i = 1, n
      value = value + b(i)**2 + w(i) * a(1, i)**2 * i
    end do
  end subroutine
end module

program fit
  use iso_c_binding, only: c_funloc, c_funptr
  use model
  implicit none
  interface
    subroutine autodiff(f, x, dx, value, dvalue) bind(c, name="__enzyme_autodiff")
      import :: c_funptr
      type(c_funptr), value :: f
      real(8) :: x(*), dx(*), value, dvalue
    end subroutine
  end interface
  real(8) :: x(n * n), gradient(n * n), moved(n * n), value, seed, above, below, worst
  integer :: i

  x = [(sin(1.7d0 * i * i), i = 1, n * n)]
  gradient = 0
  seed = 1
  call autodiff(c_funloc(loss), x, gradient, value, seed)
  worst = 0
  do i = 1, n * n
    moved = x
    moved(i) = x(i) + 1d-6
    call loss(moved, above)
    moved(i) = x(i) - 1d-6
    call loss(moved, below)
    worst = max(worst, abs(gradient(i) - (above - below) / 2d-6))
  end do
  print "(a, f8.4, a, l1)", "dloss/dx(1) =", gradient(1), "; agrees with differences: ", worst < 1d-6
end program
