// Usage: spotter-x11-probe DISPLAY
//
// Connects as any X client would, and prints "SCREENS SERVER_UID", with -1 for a remote server.
// It is a process of its own because libxcb has no deadline, and gives a refusal only to stderr.

#include <sys/socket.h>
#include <xcb/xcb.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  xcb_connection_t* connection = xcb_connect(argv[1], nullptr);
  const bool connected = xcb_connection_has_error(connection) == 0;
  if (connected) {
    ucred server = {.uid = static_cast<uid_t>(-1)};
    socklen_t size = sizeof server;
    getsockopt(xcb_get_file_descriptor(connection), SOL_SOCKET, SO_PEERCRED, &server, &size);
    std::printf("%d %d\n", xcb_setup_roots_length(xcb_get_setup(connection)),
                static_cast<int>(server.uid));
  }
  xcb_disconnect(connection);
  return connected ? 0 : 1;
}
