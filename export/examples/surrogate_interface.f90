! surrogate.h for Fortran. C's (time, field, x, y, z) is (z, y, x, field, time) here.
module surrogate_interface
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    type(c_ptr) function surrogate_open_nd(path, axes, sides) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), intent(out) :: axes, sides(5)
    end function

    type(c_ptr) function surrogate_open(path, sides) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), intent(out) :: sides(4)
    end function

    integer(c_int) function surrogate_fewest_frames(model) bind(c)
      import
      type(c_ptr), value :: model
    end function

    integer(c_int) function surrogate_step(model, history, constants, parameters) bind(c)
      import
      type(c_ptr), value :: model
      real(c_float), intent(inout) :: history(*)
      real(c_float), intent(in), optional :: constants(*), parameters(*)
    end function

    subroutine surrogate_close(model) bind(c)
      import
      type(c_ptr), value :: model
    end subroutine

    type(c_ptr) function surrogate_error() bind(c)
      import
    end function

    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  function surrogate_message() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(surrogate_error(), letters, [strlen(surrogate_error())])
    message = transfer(letters, repeat(" ", size(letters)))
  end function
end module
