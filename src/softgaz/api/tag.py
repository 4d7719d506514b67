"""`softgaz tag`, and the set-up that it shares with `entities` and `suggest`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from softgaz import __version__
from softgaz.api.arguments import (
    AnyPath,
    Paths,
    Strings,
    get_path,
    parse_column_names,
    parse_list,
    parse_paths,
    parse_reader_options,
)
from softgaz.formats.documents.reader import DocumentReader
from softgaz.formats.file_discovery import discover_files, find_archive
from softgaz.formats.files import STDIN
from softgaz.formats.output.writers import (
    build_writer,
    format_labeling_config,
    resolve_output_format,
)
from softgaz.inference.overrides import NameList
from softgaz.model_io import ensure_tagger
from softgaz.pipeline.batch import InputSource, write_tagged
from softgaz.pipeline.mention_table import write_mention_table
from softgaz.pipeline.output_paths import check_not_input
from softgaz.pipeline.outputs import write_output
from softgaz.pipeline.resumable import write_tagged_files
from softgaz.pipeline.stages import Pipeline
from softgaz.pipeline.workers import WorkerPool
from softgaz.storage.manifest import hash_file
from softgaz.storage.schema import Record
from softgaz.tagger import Names, Tagger
from softgaz.utils.errors import reject_unused_options
from softgaz.utils.log import logger


def open_source(
    files: Paths,
    input: str = "auto",
    keep_column: Strings = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    is_streaming: bool = False,
    unwrap: bool = True,
    **reader_options: Any,
) -> InputSource:
    """Return the source for `files`, or for standard input. A missing file is rejected now."""
    paths, options = parse_paths(files) or [STDIN], parse_reader_options(**reader_options)
    reject_unused_options({"give --jobs or --scheduler, not both": jobs and scheduler})
    reader = DocumentReader(
        discover_files(paths, drop_broken=options.drop_broken),
        input,
        options,
        parse_column_names(keep_column),
        unwrap,
        is_streaming,
    )
    for path in (path for path in reader.files if path != STDIN):
        (find_archive(path) or path).stat()
    return InputSource(paths, reader, WorkerPool(jobs, scheduler))


def open_pipeline(
    model: AnyPath | Tagger,
    files: Paths,
    out: Path | None,
    encoder: str | None = None,
    names: Names = None,
    columns: Strings = None,
    **source_options: Any,
) -> tuple[InputSource, Tagger, Pipeline]:
    """Open the input, the model and the name list, and check that `out` is none of them."""
    reject_unused_options({"--columns needs --names": columns and not names})
    source, tagger = open_source(files, **source_options), ensure_tagger(model, encoder)
    pool = replace(source.pool, model_directory=tagger.directory, model_checksum=tagger.checksum)
    source = replace(source, pool=pool)
    check_not_input(out, [*source.reader.files, tagger.directory, get_path(names)])
    name_list = tagger.name_list(names, source.reader.options.encoding, parse_list(columns))
    return source, tagger, Pipeline(tagger, name_list, source.reader.input_format == "tokens")


def write_labeling_config(
    tasks_path: Path | None, types: Sequence[str], name_list: NameList | None
) -> None:
    """Write Label Studio's configuration beside its tasks, unless the user has one there."""
    if not (tasks_path and tasks_path.is_file()):
        return
    types = sorted({*types, *(name_list.types if name_list else ())})
    path, text = tasks_path.with_suffix(".xml"), format_labeling_config(types)
    if not path.exists():
        write_output(path, [text])
    if path.read_bytes() == text.encode():
        logger.info(f"{path} has the labeling configuration for Label Studio")
    else:
        logger.info(f"{path} is unchanged. The tasks need these labels: {', '.join(types)}")


def tag_files(
    out: Path | None,
    out_dir: Path | None,
    format: str | None,
    *,
    gzip: bool,
    tokens: bool,
    **options: Any,
) -> None:
    """Do what `softgaz tag` does. `options` are those of `open_pipeline`."""
    format_name = resolve_output_format(out, format)
    reject_unused_options(
        {
            "give --out or --out-dir, not both": out and out_dir,
            "--gzip needs --out-dir. To compress --out, end its name in .gz": gzip and not out_dir,
        }
    )
    source, tagger, pipeline = open_pipeline(out=out, is_streaming=not out_dir, **options)
    writer = build_writer(format_name, source.reader.kept_columns, with_tokens=tokens)
    if out_dir:
        names = [options["names"] and hash_file(options["names"]), options["columns"]]
        settings: Record = {"softgaz": __version__, "model": tagger.checksum, "names": names}
        settings |= {"format": format_name, "tokens": tokens}
        suffix = (
            f".{'json' if format_name == 'label-studio' else format_name}{'.gz' if gzip else ''}"
        )
        return write_tagged_files(source, pipeline, writer, out_dir, suffix, settings)
    (write_mention_table if format_name == "csv" else write_tagged)(source, pipeline, writer, out)
    if format_name == "label-studio":
        write_labeling_config(out, tagger.types, pipeline.name_list)
