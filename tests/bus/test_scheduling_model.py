import asyncio

from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from mnemobus.bus.protocol import Packet
from mnemobus.bus.streams import Job, Pool
from mnemobus.schemas import Envelope

pauses = st.integers(0, 4)


@given(
    jobs=st.lists(st.tuples(st.sampled_from([None, "a", "b", "c"]), pauses, pauses), max_size=40),
    bound=st.integers(1, 5),
)
def test_a_pool_keeps_its_invariants_under_any_timing(jobs, bound):
    """Every job runs once, within the bound, after the earlier ones of its key."""
    running, finished, faults = set(), [], []

    async def work(job):
        key, pause, _ = jobs[job.seq]
        running.add(job.seq)
        assert len(running) <= bound
        assert key is None or all(seq in finished for seq in range(job.seq) if jobs[seq][0] == key)
        for _ in range(pause):
            await asyncio.sleep(0)
        running.remove(job.seq)
        finished.append(job.seq)

    async def feed():
        pool = Pool(work, bound, faults.append)
        for seq, (key, _, gap) in enumerate(jobs):
            pool.add(Job(Packet("t", Envelope(id=str(seq), key=key), Raw(b"{}")), seq))
            for _ in range(gap):
                await asyncio.sleep(0)
        while pool.workers:
            await asyncio.wait(pool.workers)

    asyncio.run(feed())

    assert (faults, sorted(finished)) == ([], list(range(len(jobs))))
