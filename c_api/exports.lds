{
  global: spotter_*;
  local: *;
};
