"""The Loader: in which order, in which batches, and for which framework."""

import contextlib
import itertools
import json
import weakref
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Literal, Self, TypedDict, Unpack, get_args, overload

from typing_extensions import TypeVar

from feedline.core.choices import BackendName, FolderOrder, Shard, Tail
from feedline.core.descriptions import byte_size, one_of, whole_number
from feedline.core.docstrings import without_types
from feedline.core.errors import SpecError
from feedline.dataset import Dataset
from feedline.dataset.running.chain import compile_all
from feedline.dataset.running.explaining import explained
from feedline.dataset.step import Context
from feedline.loader.assembly import (
    ROW_MASK,
    BatchPlace,
    Finisher,
    Labels,
    assembler_for,
    requested,
)
from feedline.loader.budget import Budget
from feedline.loader.distributed.agreement import attempt
from feedline.loader.distributed.data_loaders import refuse_dataloader_worker, register_as_iterable
from feedline.loader.distributed.handshake import start
from feedline.loader.distributed.ranks import Ranks
from feedline.loader.iterator import BatchIterator, Iteration
from feedline.loader.negatives.negatives import Negatives
from feedline.loader.negatives.sampling import SamplingAssembler
from feedline.loader.negatives.step_sampling import StepSamplingAssembler
from feedline.loader.order.settings import Order
from feedline.loader.passes import dataset_for_fit
from feedline.loader.report import Report
from feedline.loader.resume.progress import Progress
from feedline.loader.resume.restoring import restore
from feedline.loader.resume.state import Cursor, Saved, State
from feedline.loader.setups import SetupMaker, Setups, grows
from feedline.program.listing import HOLDS_THE_LOCK
from feedline.runtime import Executor
from feedline.runtime.executor import checked_executor
from feedline.runtime.pool import thread_count
from feedline.tensors import backends
from feedline.tensors.containers.batch import Batch
from feedline.tensors.layouts import Tensors
from feedline.tensors.layouts.outputs import fields_read

Element = TypeVar("Element", default=Any)
BatchSize = int | Budget | Mapping[str, Any]


class LoaderOptions(TypedDict, total=False):
    """The Loader's arguments that leave the type of what it yields as it is."""

    global_batch_size: int | None
    tensors: Tensors
    device: Any
    shuffle: bool
    seed: int
    epochs: int | None
    tail: Tail | None
    rank: int | None
    world_size: int | None
    shard: Shard
    agree: Any
    order: FolderOrder
    window: int | str
    open_blocks: int
    threads: int | None
    prefetch: int | None
    training: bool
    negatives: Negatives | Mapping[str, Any] | None
    executor: Executor | None
    repeat_first_batch: bool


class Loader(Generic[Element]):
    """Batches of a Dataset: every row once an epoch, in equal steps on all ranks, and resumable.

    The batches depend on the files, the settings, the seed, the epoch and the rank, and never on
    threads or timing. `docs/ordering.md` explains shuffling, ranks and resuming.

    >>> from feedline import from_arrow
    >>> [batch.x.tolist() for batch in Loader(from_arrow({"x": [1, 2, 3]}), 2)]
    [[1, 2], [3]]

    Args:
        data: The Dataset to read.
        batch_size: The rows in one rank's batch, or a `Budget`, which fills batches by cost.
        global_batch_size: In place of `batch_size`, the rows in the batches of all ranks together.
            The number of ranks must divide it.
        tensors: The outputs of a batch: layouts by name, a list of columns or a `Schema`. By
            default each column gets the layout of its type.
        labels: An output's name, a list of them, or a mapping from new names to outputs. The Loader
            then yields `(inputs, labels)`.
        backend: `"numpy"`, `"torch"`, `"torchrec"`, `"jax"` or `"tensorflow"`. `"arrow"` gives
            Arrow data: `tensors` then only selects columns, and padding is null.
        device: Where the tensors are put: a device of the backend, or a JAX sharding.
        shuffle: Whether each epoch permutes the blocks of the files, and then the rows of each
            window. TFRecord and CSV files are indexed for it, unless there are 16 files a rank.
        seed: Another seed gives another order, and other negatives and masks.
        epochs: How many epochs one `iter()` covers, or None for no end. No batch spans two.
        tail: What becomes of a short last batch. `"keep"` yields it, which is the default on one
            rank and for growing data. `"drop"` leaves it out, which is the default otherwise.
            `"pad"` fills it with zeros, and adds the output `row_mask` to every batch.
        rank: This process's number, from 0. By default it comes from the group of `agree`, from a
            sharding over several processes, or from an initialised `torch.distributed` or JAX.
        world_size: The number of ranks. By default it is found as `rank` is.
        shard: How the ranks divide the data. `"rows"` gives equal shares, and needs the files' row
            counts. `"file"` gives whole files, evened out by their bytes. `"auto"` takes rows where
            metadata has the counts or there are under 16 files a rank, and otherwise files.
        agree: How the ranks settle on equal steps where the row counts are unknown. None uses
            `torch.distributed` or JAX, if its world size is this Loader's. `"torch"` or `"jax"`
            insists on that one. It may also be a process group, a `DeviceMesh`, or your own
            all-gather, which takes a list of integers and returns every rank's list. With False the
            steps may be unequal, which suits inference.
        order: `"name"` takes the files by their names. `"newest_first"` and `"oldest_first"` take
            one folder after another in natural order (`day-9` before `day-10`), all ranks together.
            Rows are then shuffled only within a folder.
        window: How many bytes are shuffled together, counting all stored columns after
            decompression. The Loader's memory is in proportion to it.
        open_blocks: The most places in the files that a window draws from. More places mix better,
            but each takes an open file, and the reads get smaller.
        threads: How many threads read and decode. By default there is one for each core that is
            this rank's to use, up to 16.
        prefetch: The most batches to keep ready. By default they hold up to 65,536 rows for each
            thread. Either way they take about two windows at most.
        training: Turns on the masking of features, and takes the `count` of `negatives` rather than
            their `eval_count`.
        negatives: A `Negatives`, or a mapping of its arguments, to add sampled items to each batch.
        postprocess: A function from a batch to a batch, or a list of them. They run in order on the
            caller's thread, before the labels are taken out.
        executor: A `RayExecutor` reads and decodes on its cluster.
        repeat_first_batch: Yields the first batch without end. If training gets no faster with it,
            input is not the bottleneck.
    """

    @overload
    def __init__(
        self: "Loader[Batch]",
        data: Dataset,
        batch_size: BatchSize | None = None,
        *,
        labels: None = None,
        backend: BackendName = "numpy",
        **options: Unpack[LoaderOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: "Loader[tuple[Batch, Any]]",
        data: Dataset,
        batch_size: BatchSize | None = None,
        *,
        labels: str | Sequence[str] | Mapping[str, str],
        backend: BackendName = "numpy",
        **options: Unpack[LoaderOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: "Loader[Any]",
        data: Dataset,
        batch_size: BatchSize | None = None,
        *,
        labels: Labels = None,
        backend: BackendName | Literal["arrow"] = "numpy",
        postprocess: Any = (),
        **options: Unpack[LoaderOptions],
    ) -> None: ...
    @without_types
    def __init__(
        self,
        data: Dataset,
        batch_size: BatchSize | None = None,
        *,
        global_batch_size: int | None = None,
        tensors: Tensors = None,
        labels: Labels = None,
        backend: BackendName | Literal["arrow"] = "numpy",
        device: Any = None,
        shuffle: bool = False,
        seed: int = 0,
        epochs: int | None = 1,
        tail: Tail | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        shard: Shard = "auto",
        agree: Any = None,
        order: FolderOrder = "name",
        window: int | str = "64MiB",
        open_blocks: int = 16,
        threads: int | None = None,
        prefetch: int | None = None,
        training: bool = False,
        negatives: Negatives | Mapping[str, Any] | None = None,
        postprocess: Any = (),
        executor: Executor | None = None,
        repeat_first_batch: bool = False,
    ) -> None:
        if not isinstance(data, Dataset):
            got = type(data).__name__
            raise SpecError(f"data must be a Dataset, as from read() or from_arrow(); got {got}")
        self._dataset, self._training, self._repeats = data, training, repeat_first_batch
        self._epochs = None if epochs is None else whole_number("epochs", epochs)
        self._threads, executor = thread_count(threads), checked_executor(executor)
        self._order = Order(
            bool(one_of("shuffle", shuffle, [False, True])),
            whole_number("seed", seed, None),
            shard,
            order,
            byte_size("window", window),
            whole_number("open_blocks", open_blocks, most=2**20),
        )
        self._find_ranks = partial(Ranks.find, rank, world_size, agree, backend, device)
        ranks = self._find_ranks()
        budget = Budget._of(batch_size)
        self._sizes = partial(
            _size_and_tail, budget or batch_size, global_batch_size, tail, grows(data)
        )
        _, tail = self._sizes(ranks)
        prefetch = None if prefetch is None else whole_number("prefetch", prefetch)

        self._finisher = Finisher(postprocess, labels)
        label_columns = list((self._finisher.labels or {}).values())
        if self._finisher.changes_batches and label_columns:  # A function may make the label.
            label_columns = [name for name in label_columns if name in data.schema.names]
        layouts, wanted = requested(tensors, label_columns, data)
        branches = data._branches
        negatives = None if negatives is None else Negatives._of(negatives)
        asked, cost = wanted, budget._costs if budget else None
        for part in (budget, negatives):
            wanted = part._reading(wanted) if part else wanted
        if layouts and backend != "arrow" and len(branches) == 1 and not (negatives or budget):
            wanted = wanted.with_fields(branches[0].untouched(wanted, fields_read(layouts)))
        chains = compile_all(branches, wanted)
        if negatives is None:
            assembler = assembler_for(chains[0].schema, layouts, backend, device, asked, cost)
        else:
            sampler = StepSamplingAssembler if negatives.per_step else SamplingAssembler
            framework = backends.load(backend, device)
            assembler = sampler(
                negatives, chains[0], layouts, label_columns, framework, training, cost
            )
        self._report = Report()
        with self._report.traffic.counted():
            assembler.learn(branches, chains)
        if not self._finisher.changes_batches:
            self._finisher.check(assembler.outputs)
        if tail == "pad" and ROW_MASK in assembler.outputs:
            raise SpecError(
                f"tail='pad' adds the output {ROW_MASK!r}, which exists. Rename that one"
            )

        self._assembler, self._layouts = assembler, layouts or {}
        self._new_setups = partial(Setups, data, wanted, chains)
        self._making = (threads, prefetch, executor, assembler, self._report, budget)
        self._set_up(ranks)
        self._live: weakref.ref[BatchIterator] | None = None
        self._loaded: Any = None
        start = State(0, (Cursor(),) * len(branches), reaches=self._setups.reaches)
        self._progress = self._progress_from(start)
        if ranks.shards and ranks.world > 1:
            self._padding(self.batch_size)  # Which the backend refuses if a shape varies.
        register_as_iterable(Loader)

    @property
    def dataset(self) -> Dataset:
        """The Dataset that it reads."""
        return self._dataset

    @property
    def batch_size(self) -> int:
        """The rows of one rank's batch. With a Budget, the most that it may have."""
        return self._setups.own.lockstep.batch_size

    def __iter__(self) -> Iterator[Element]:
        """A new iterator, from the loaded state or else from the start of the current epoch."""
        refuse_dataloader_worker()
        self._notice_ranks()
        self._setups.check_possible()
        self.close()
        self._assembler.begin(self._layouts)
        self._progress = self._next_progress()
        batches = BatchIterator(partial(self._batches, self._progress))
        self._live = weakref.ref(batches)
        return batches

    def __len__(self) -> int:
        """The steps of one `iter()`. Files without counts in their metadata are indexed for it."""
        self._notice_ranks()
        return self._steps_of(self._next_progress())

    def _steps_of(self, progress: Progress) -> int:
        own = self._setups.own.lockstep
        if progress.last_epoch is None or self._repeats or self._setups.grows:
            raise TypeError(
                f"{'a growing' if self._setups.grows else 'an endless'} Loader has no length"
            )
        lockstep = self._setups.of(progress.start).lockstep
        if why := lockstep.why_uncounted or own.why_uncounted:
            raise TypeError(f"the Loader's numbers of rows are not known beforehand: {why}")
        self._has_told_length = True
        with self._report.traffic.counted():
            first = lockstep.steps_left(progress.start)
            stop = progress.last_epoch + 1 + (progress.epoch_may_be_over and not first)
            later = map(progress.fresh, range(progress.epoch + 1, stop))
            return first + sum(map(own.steps_left, later))

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Makes the next `iter()` start that epoch. A loaded position within it is kept.

        Growing data never goes back or skips, so there it only numbers an epoch that is to come.

        Args:
            epoch: The epoch's number, from 0.
        """
        epoch = whole_number("epoch", epoch, 0)
        if self._setups.grows:
            self.close()
            state, _ = self._progress.state(None)
            self._progress = self._progress_from(
                state if state.step else replace(state, epoch=epoch)
            )
        elif self._progress.begun or self._progress.epoch != epoch:
            self.close()
            self._progress = self._progress_from(self._progress.fresh(epoch))

    def state_dict(self, steps: int | None = None) -> dict[str, Any]:
        """Where this rank stands after the batches handed over, as a small dict for JSON.

        >>> from feedline import from_arrow
        >>> first, second = (Loader(from_arrow({"x": [1, 2, 3]}), 1) for _ in range(2))
        >>> batch = next(iter(first))
        >>> second.load_state_dict(first.state_dict())
        >>> [batch.x.tolist() for batch in second]
        [[2], [3]]

        Args:
            steps: For a trainer that fetches ahead: the steps that it has consumed since `iter()`.
                The states of the latest 1,024 steps are kept.
        """
        steps = None if steps is None else whole_number("steps", steps, 0)
        # The files of an epoch that has been used up need not be there for a resume.
        with self._report.traffic.counted():
            return self._state_of(self._progress, steps, moves_on=self._setups.grows)

    def _state_of(self, progress: Progress, steps: int | None, moves_on: bool) -> dict[str, Any]:
        """If it `moves_on`, the end of an epoch is given as the start of the next."""
        state, last_epoch = progress.state(steps)
        if moves_on and state.epoch == progress.epoch and self._is_used_up(state):
            fresh = progress.fresh(state.epoch + 1)
            state, last_epoch = replace(fresh, reaches=self._setups.following(state)), None
        ranks, settings = self._ranks, self._setups.identity_of(state).current
        return Saved(state, ranks.rank, ranks.world, self._epochs, last_epoch, settings).to_dict()

    def _states_of_all(self, steps: int | None = None) -> list[dict[str, Any]]:
        """All processes must call this together. Ranks that can't be reached are left out."""
        self._notice_ranks()
        own, error = attempt(partial(self.state_dict, steps))
        if everyone := self._ranks.everyone():
            return list(map(json.loads, everyone.share(json.dumps(own).encode(), error)))
        if error:
            raise error
        return [own]

    def load_state_dict(self, state: Any) -> None:
        """Makes the next `iter()` go on from a saved state.

        Args:
            state: What `state_dict` gave on this rank, or a list with the states of all ranks from
                the same step. To resume on another number of ranks, give the list.
        """
        self._notice_ranks()
        with self._report.traffic.counted():
            restored, saved = restore(state, self._setups)
        self.close()
        goes_on = saved.epochs == self._epochs and not self._setups.grows
        self._progress = self._progress_from(restored, saved.last_epoch if goes_on else None)
        self._compared = False
        # Ranks that are yet to be noticed go on from their own parts of it.
        self._loaded = (restored, state) if self._ranks.world == 1 else None

    def report(self) -> dict[str, Any]:
        """This rank's rows, requests and bytes so far, the places skipped, and seconds by stage.

        `truncated` has the entries that each output with `overflow="truncate"` has dropped.
        """
        return self._report.to_dict() | {"truncated": self._assembler.truncated}

    def explain(self) -> str:
        """What is read and pruned, and each operation on the way from there to the tensors.

        `%3` is the result of operation 3. Whatever holds the interpreter's lock is marked.

        >>> from feedline import from_arrow
        >>> print(Loader(from_arrow({"x": [1], "y": [2]}), 8, tensors=["x"]).explain())
        read 1 memory file(s)
          columns: x
          not read: y
        program of 2 operation(s)
          output 'x':
            %0 = read('x') -> int64
            %1 = refuse_nulls(%0, 'the value is missing. Gi'...) -> int64
        gather x, in batches of 8
        """
        assembler, lines = self._assembler, list[str]()
        for branch, chain in zip(
            self._dataset._branches, self._setups.own.prefetcher.chains, strict=True
        ):
            lines += explained(branch, chain, assembler.finish, self._training)
        shuffled = "shuffled " * self._order.shuffle
        budget = self._setups.own.lockstep.budget
        size = f"up to {budget.limit:g} by {budget.cost!r}" if budget else self.batch_size
        lines.append(f"{assembler.explained()}, in {shuffled}batches of {size}")
        if self._finisher.changes_batches:
            lines.append(f"postprocess  {HOLDS_THE_LOCK}")
        return "\n".join(lines)

    def to_tf_dataset(self) -> Any:
        """A `tf.data.Dataset` for `model.fit`, each pass over which is one `iter()`."""
        return dataset_for_fit(self)

    def close(self) -> None:
        """Stops the live iterator and its threads. The Loader can be iterated again."""
        if self._live and (batches := self._live()):
            batches.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _set_up(self, ranks: Ranks) -> None:
        settings = (self._order, self._training, ranks, *self._sizes(ranks), *self._making)
        self._ranks, self._setups = ranks, self._new_setups(SetupMaker(*settings))
        self._compared = self._has_told_length = False

    def _notice_ranks(self) -> None:
        """A trainer may start its processes after the Loader is made, as Lightning does."""
        if self._ranks.world > 1 or (ranks := self._find_ranks()).world == 1:
            return
        self.close()
        progress = self._next_progress()
        restored, given = self._loaded or (None, None)
        state = given if progress.start is restored else self._state_of(progress, 0, False)
        self._set_up(ranks)
        self.load_state_dict(state)

    def _padding(self, rows: int) -> Any:
        """A batch of padding alone."""
        return self._assembler.batches([], range(0), [0], rows, BatchPlace())[0]

    def _whole_steps(self) -> int | None:
        """The most steps that any `iter()` takes, if all that begin an epoch take that many."""
        with contextlib.suppress(TypeError):
            if self._order.shard != "file":
                return max(self._steps_of(self._whole_progress()), len(self))
        return None

    def _whole_progress(self) -> Progress:
        """That of an `iter()` from the start of the current epoch."""
        return self._progress_from(self._progress.fresh(self._next_progress().epoch))

    @property
    def _is_endless(self) -> bool:
        return self._epochs is None or self._repeats

    def _restart(self, progress: Progress) -> None:
        """Makes the next `iter()` start where that one did."""
        self.close()
        start = progress.start
        if not (start.step or self._setups.grows):  # The ranks may have agreed on other versions.
            start = replace(start, reaches=self._setups.reaches)
        last_epoch = None if progress.epoch_may_be_over else progress.last_epoch
        self._progress = self._progress_from(start, last_epoch)

    def _progress_from(self, state: State, last_epoch: int | None = None) -> Progress:
        return Progress(state, last_epoch, self._epochs, self._setups.reaches)

    def _next_progress(self) -> Progress:
        progress = self._progress
        if self._setups.grows:
            return self._progress_from(progress.state(None)[0])
        if progress.begun:
            is_used_up = not progress.ended and self._is_used_up(progress.state(None)[0])
            return self._progress_from(progress.fresh(progress.epoch + is_used_up))
        return progress

    def _is_used_up(self, state: State) -> bool:
        """A trainer that takes `len()` batches finishes the epoch without asking for one more."""
        lockstep = self._setups.of(state).lockstep
        counted = all(planner.counted(lockstep.ranks.world) for planner in lockstep.planners)
        if lockstep.why_uncounted or not (counted or self._has_told_length):
            return False
        return state.step > 0 and not lockstep.steps_left(state)

    def _batches(self, progress: Progress, stop: Future[None]) -> Generator[Any, None, None]:
        with contextlib.closing(self._epochs_of(progress, stop)) as batches:
            if not self._repeats:
                yield from batches
                return
            first = list(itertools.islice(batches, 1))
        yield from map(_shallow_copy, itertools.cycle(first))

    def _epochs_of(self, progress: Progress, stop: Future[None]) -> Generator[Any, None, None]:
        setups = self._setups
        while not progress.ended:
            with self._report.traffic.counted():
                if not self._compared:
                    progress.adopt(setups.agree_on_versions(self._has_told_length), setups.reaches)
                state = setups.with_arrivals(progress.current, self._epochs is None, stop)
                if state is None:
                    progress.ended = True
                    return
                setup = setups.of(state)
                lockstep, is_own = setup.lockstep, setup is setups.own
                meet = not (self._compared and lockstep.by_counts and is_own)
                start(lockstep, progress, state, partial(getattr, setup.identity, "current"), meet)
            self._compared = is_own or setups.grows
            after = None if is_own else progress.fresh(state.epoch + 1)
            after = after and replace(after, reaches=setups.following(state))
            context = Context(self._order.seed, state.epoch, self._training, lockstep.by_counts)
            iteration = Iteration(setup.prefetcher, lockstep, self._finisher, progress, context)
            yield from iteration.batches(state, after, self._threads, stop)


def _size_and_tail(
    batch_size: Any,
    global_batch_size: int | None,
    tail: Tail | None,
    is_growing: bool,
    ranks: Ranks,
) -> tuple[int, Tail]:
    budget = Budget._of(batch_size)
    rows = budget._most_rows if budget else batch_size
    size = _size_for_a_rank(rows, global_batch_size, ranks.world)
    keeps = ranks.world == 1 or is_growing  # What an epoch of arrivals drops never comes.
    tail = one_of("tail", tail or ("keep" if keeps else "drop"), get_args(Tail))
    if budget and tail == "pad" and not budget.max_rows:
        raise SpecError("tail='pad' fills each batch up to the Budget's max_rows=, so give that")
    if ranks.shards and ranks.world > 1:
        if budget and tail != "pad":
            raise SpecError(
                "a global array needs equally many rows from every process. "
                "Give the Budget max_rows=, and the Loader tail='pad'"
            )
        if tail == "keep":
            raise SpecError(
                "a global array needs equally many rows from every process. "
                "Give tail='pad' or 'drop'"
            )
        if size % ranks.shards.each:
            raise SpecError(
                f"a rank's {size} rows don't divide among its {ranks.shards.each} shards. "
                f"Give a global batch size that {ranks.shards.each * ranks.world} divides"
            )
    return size, tail


def _size_for_a_rank(batch_size: int | None, global_batch_size: int | None, world: int) -> int:
    if (batch_size is None) == (global_batch_size is None):
        raise SpecError("give either batch_size, for one rank, or global_batch_size")
    if global_batch_size is None:
        return whole_number("batch_size", batch_size)
    size, rest = divmod(whole_number("global_batch_size", global_batch_size), world)
    if rest:
        raise SpecError(
            f"global_batch_size={global_batch_size} doesn't divide among {world} ranks. "
            f"Use {(size + 1) * world}, or another multiple of {world}"
        )
    return size


def _shallow_copy(element: Any) -> Any:
    """So that taking an output out of one batch doesn't take it out of the next."""
    if isinstance(element, tuple):
        return tuple(map(_shallow_copy, element))
    return element.copy() if isinstance(element, dict) else element
