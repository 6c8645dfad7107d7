! rollout_fortran MODEL.onnx START.f32 STEPS OUT.f32, with the same files as rollout.cpp.
program rollout
  use, intrinsic :: iso_fortran_env, only: error_unit, int64
  use surrogate_interface
  implicit none
  character(4096) :: arguments(4)
  type(c_ptr) :: model
  ! As (z, y, x, field, time). An axis that the grid lacks has length 1.
  real(c_float), allocatable :: given(:, :, :, :, :), history(:, :, :, :, :), newest(:, :, :, :)
  integer(c_int) :: axes, sides(5), status
  integer(int64) :: bytes, frame_bytes
  integer :: i, unit, length, frames, steps, step

  if (command_argument_count() /= 4) call fail("usage: rollout_fortran MODEL.onnx START.f32 STEPS OUT.f32", 2)
  do i = 1, 4
    call get_command_argument(i, arguments(i))
  end do
  read (arguments(3), *) steps
  model = surrogate_open_nd(trim(arguments(1))//c_null_char, axes, sides)
  if (.not. c_associated(model)) call fail(surrogate_message(), 2)

  length = sides(1)
  frame_bytes = 4_int64*product(sides(2:5))
  inquire (file=arguments(2), size=bytes)
  frames = int(bytes/frame_bytes)
  if (frames < surrogate_fewest_frames(model) .or. mod(bytes, frame_bytes) /= 0) &
    call fail("the start must hold enough whole frames", 2)
  allocate (given(sides(5), sides(4), sides(3), sides(2), frames))
  allocate (history(sides(5), sides(4), sides(3), sides(2), length))
  open (newunit=unit, file=arguments(2), access="stream", action="read")
  read (unit) given
  close (unit)

  open (newunit=unit, file=arguments(4), access="stream", status="replace")
  do step = length - frames, steps
    ! A true window; the earlier ones only prime the memory.
    if (step <= 0) history = given(:, :, :, :, frames + step - length + 1:frames + step)
    newest = history(:, :, :, :, length)
    status = surrogate_step(model, history)
    if (status /= 0) call fail(surrogate_message(), status)
    if (step > 0) write (unit) newest
  end do
  close (unit)
  call surrogate_close(model)

contains

  subroutine fail(why, code)
    character(*), intent(in) :: why
    integer, intent(in) :: code
    write (error_unit, "(a)") why
    stop code, quiet = .true.
  end subroutine
end program
