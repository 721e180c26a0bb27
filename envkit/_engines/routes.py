"""How py-rattler reaches the user's channels.

It copies a channel's address into its cache and into every record, so it is given addresses with no
secret in them, and told separately where those lead and how to log in.
"""

from typing import Any
from urllib.parse import unquote, urlsplit

from envkit._redact import redact
from envkit._settings.settings import Settings


def routes(settings: Settings) -> dict[str, Any]:
    channels, mirrors, logins = [], {}, {}
    for addresses in map(settings.conda.channel_addresses, settings.channels):
        channels.append(public := redact(addresses[0]))
        targets = []
        for url in map(urlsplit, addresses):
            if url.username:
                logins[url.hostname] = unquote(url.username), unquote(url.password or "")
            targets.append(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
        if targets != [public]:
            mirrors[public] = targets
    return {"channels": channels, "mirrors": mirrors, "logins": logins}
