"""Captures under variables of every kind. Only the first three have a size."""

from bare_cuda import captured, start

stream, buffer = start()


class Server:
    def plain(self, batch_size):
        captured(stream, buffer, 1)

    def shared_with_a_closure(self, num_tokens, size):
        (lambda: captured(stream, buffer, num_tokens))()

    def deleted(self, bs):
        del bs
        for _ in range(2):
            size = None
        return captured(stream, buffer, 1), size


Server().plain(7)
Server().plain(100_000)
Server().shared_with_a_closure(300, 9)
for no_size in (0, -4, 1 << 40, True, 2.0, "8", [8]):
    Server().plain(no_size)
Server().deleted(3)
