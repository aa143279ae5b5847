"""The lines of the result table."""

from statistics import median


def row(work, ours, against, result, target, met):
    return f"| {work} | {ours} | {against} | {result} | {target} | {'yes' if met else '**no**'} |"


def faster(work, ours, peer, target, peer_name="peer"):
    if not peer:
        return f"| {work} | {median(ours):.1f} s | | | {target}x | not compared |"
    ratio = median(peer) / median(ours)
    against = f"{peer_name} {median(peer):.1f} s"
    return row(work, f"{median(ours):.1f} s", against, f"{ratio:.1f}x faster", f"{target}x", ratio >= target)


def within(work, ours, floor, target, floor_name, unit="s"):
    ratio = median(ours) / median(floor)
    ours, floor = (f"{median(each):,.{int(unit == 's')}f} {unit}" for each in (ours, floor))
    return row(work, ours, f"{floor_name} {floor}", f"{ratio:.2f}x", f"at most {target}x", ratio <= target)


def under(work, mebibytes, limit):
    megabytes = mebibytes * 1024**2 / 1e6
    return row(work, f"{megabytes:.0f} MB", "", "", f"under {limit} MB", megabytes < limit)
