"""A real nginx in front of a server, at /jev/, with the very block that docs/11-host.md gives."""

import shutil
import subprocess
from contextlib import contextmanager

from tests.manual import snippet
from tests.shared import missing

_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def self_signed(folder, name):
    """Writes cert.pem and key.pem. `name` is a subjectAltName, such as DNS:hooks.test."""
    if not shutil.which("openssl"):
        missing("openssl is not on the PATH")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=tests -addext"
    subprocess.run([*command.split(), f"subjectAltName={name}"], cwd=folder, check=True, capture_output=True)


@contextmanager
def nginx(folder, scheme, port, upstream_port):
    """Gives the address that people would use."""
    if not shutil.which("nginx"):
        missing("nginx is not on the PATH")
    location = snippet("11-host.md", "proxy_pass")
    listen = f"listen 127.0.0.1:{port}"
    if scheme == "https":
        self_signed(folder, "IP:127.0.0.1")
        listen += " ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem"
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path nginx-{kind};" for kind in _TEMPORARY)}
            server {{ {listen}; {location.replace(":8000", f":{upstream_port}")} }}
        }}""")
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]) as process:
        try:
            yield f"{scheme}://127.0.0.1:{port}/jev"
        finally:
            process.kill()
