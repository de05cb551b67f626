import sys

import requests

request = requests.Request("GET", "https://example.org/", params={"q": "a b"}).prepare()
assert request.url == "https://example.org/?q=a+b"
print(f"requests {requests.__version__} on Python {sys.version.split()[0]}")
