"""The far side of `Workers`: reads tasks from the parent and writes back answers."""

import os
import pickle
import pkgutil
import sys
import threading
from queue import SimpleQueue
from typing import Any


def serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not corrupt an answer
    questions = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    messages: SimpleQueue[Any] = SimpleQueue()
    imported = threading.Event()

    def listen() -> None:
        try:
            if questions.peek(1):
                imported.wait()  # unpickling imports too, and two threads importing can deadlock
                while True:
                    messages.put(pickle.load(questions))
        finally:
            os._exit(0)  # the parent has gone

    def answer(value: object) -> None:
        try:
            pickle.dump(value, answers)
            answers.flush()
        except BrokenPipeError:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    handler_class = pkgutil.resolve_name(sys.argv[1])
    imported.set()
    handler = handler_class(messages.get())
    answer(None)
    while True:
        answer(handler(messages.get()))
