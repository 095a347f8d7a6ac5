"""Two skills that chain, because one returns what the other takes.

List this folder in `skills.paths`, then try: mnemobus skill do "how long would it take to walk 26.2 miles"
"""

from dataclasses import dataclass

from mnemobus.actors.skills import skill


@dataclass
class Distance:
    kilometres: float

    def __str__(self) -> str:
        return f"{self.kilometres:.1f} km"


@skill(effects="none", examples=["convert 3 miles to kilometres", "把5英里换算成公里"])
def miles_to_km(miles: float) -> Distance:
    """Convert a distance in miles to kilometres."""
    return Distance(miles * 1.609344)


@skill(effects="none", examples=["how long would it take to walk", "estimate the walking time", "走路要多久"])
async def walking_time(distance: Distance) -> str:
    """Estimate how long a distance takes on foot."""
    return f"About {distance.kilometres / 5:.1f} hours on foot."
