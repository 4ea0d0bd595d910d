// A library that is unloaded, so that one with another frame size takes its addresses.
void call_back(void (*function)(void)) {
  volatile char frame[FRAME_BYTES];
  frame[0] = 0;
  function();
}
