"""Publish the forecasts in one transaction, and only then announce what changed."""

from siftcast.store import publishing
from siftcast.store.publishing import DriftReview, Publication
from siftcast.store.recipes import SearchOutcome
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("publish")
def publish(
    host: Host, run: Run, review: DriftReview, searched: SearchOutcome | str | None, publication: Publication
) -> None:
    publishing.publish(run, review, searched, publication)
    host.log(f"Published {len(publication.forecasts):,} forecasts")
    if review.verdict and review.verdict.drifted:
        host.announce("drift", run_id=run.run_id, signal=review.verdict.signal, message=review.verdict.sentence)
    if isinstance(searched, SearchOutcome) and searched.promotion.promoted:
        host.announce(
            "promoted", run_id=run.run_id, model=searched.challenger.label, message=searched.promotion.sentence
        )
