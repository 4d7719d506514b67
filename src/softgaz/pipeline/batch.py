"""The first and the last stage: reading files into workers, and writing their results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from softgaz.formats.documents.reader import DocumentReader
from softgaz.formats.output.writers import Writer
from softgaz.pipeline.outputs import open_text_output
from softgaz.pipeline.stages import EntityPredictor, Pipeline
from softgaz.pipeline.workers import Job, WorkerPool
from softgaz.text.chunking import DocumentChunk


@dataclass(frozen=True)
class InputSource:
    """Files to tag, and the workers that tag them."""

    paths: Sequence[Path]  # as the user gave them
    reader: DocumentReader
    pool: WorkerPool

    def map[T](
        self,
        job: Job[T],
        predictor: EntityPredictor,
        files: Sequence[Path] | None = None,
        *,
        split_documents: bool = True,
    ) -> Iterator[tuple[DocumentChunk, T]]:
        """Run `job`, which uses `predictor`, on the chunks of `files`, or else of all files."""
        files = self.reader.files if files is None else files
        has_sizes = all(path.is_file() and path.suffix != ".gz" for path in files)
        total_bytes = sum(path.stat().st_size for path in files) if has_sizes else None
        read = partial(
            self.reader.read_chunks, tokenizer=predictor.tokenizer, split_documents=split_documents
        )
        pool = replace(self.pool, is_multithreaded=predictor.is_multithreaded)
        return pool.map(job, chain.from_iterable(map(read, files)), total_bytes)


def _format_chunks(
    pipeline: Pipeline, writer: Writer, chunks: Sequence[DocumentChunk]
) -> list[str]:
    return list(map(writer.format_chunk, chunks, pipeline(chunks), strict=True))


def iter_formatted_chunks(
    source: InputSource, pipeline: Pipeline, writer: Writer, files: Sequence[Path] | None = None
) -> Iterator[tuple[DocumentChunk, str]]:
    """Tag `files`, or else all of `source`, and yield each chunk with its output text."""
    job = partial(_format_chunks, replace(pipeline, with_details=writer.with_details), writer)
    return source.map(job, pipeline.predictor, files, split_documents=writer.split_documents)


def write_tagged(source: InputSource, pipeline: Pipeline, writer: Writer, out: Path | None) -> None:
    """Tag `source` into one file, or into standard output if `out` is None."""
    with open_text_output(out) as output:
        for text in writer.assemble(t for _, t in iter_formatted_chunks(source, pipeline, writer)):
            output.write([text])
            if source.reader.is_streaming:
                output.stream.flush()
