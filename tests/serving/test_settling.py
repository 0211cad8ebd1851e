import threading
from contextlib import closing

from newsloop.eventlog.database import settle
from newsloop.eventlog.journal import Journal
from tests.support import event


def test_a_background_checkpoint_does_not_keep_an_erased_reader_on_disk(blank):
    with closing(Journal(blank)) as journal:
        done = threading.Event()

        def keep_settling():
            while not done.wait(0.0002):
                settle(journal.engine)

        settling = threading.Thread(target=keep_settling)
        settling.start()
        try:
            for reader in (f"private-{number}" for number in range(30)):
                journal.add_events([event(second, reader, "a") for second in range(50)], {})
                journal.erase(reader, 1)
                assert (blank.state / "log/journal.sqlite-wal").stat().st_size == 0
        finally:
            done.set()
            settling.join()
