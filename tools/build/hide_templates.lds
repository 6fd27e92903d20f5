/* Keeps a program's copies of std's templates to itself. .bazelrc says why. */
{
  local: _ZNSt*; _ZNKSt*; _ZStpl*;
};
