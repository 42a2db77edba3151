program main
  use iso_c_binding
  implicit none
  interface
    integer(c_int) function compute() bind(c)
      import
    end function
  end interface
  if (compute() == 42) then
    print '(a)', 'ok'
  else
    print '(a)', 'wrong'
  end if
end program
