# SPDX-License-Identifier: LGPL-2.1-or-later
"""An S3 server beside a cluster's hosts: Garage, from the supply slow-s3."""

import os
import secrets
import subprocess

from harness.wait import wait_for

PORT = 3900
BUCKET = "croft"
REGION = "garage"


class Store:
    def __init__(self, cluster, folder):
        self.cluster = cluster
        self.endpoint = f"http://{cluster.address}:{PORT}"
        self.keys = {"AWS_ACCESS_KEY_ID": "GK" + secrets.token_hex(12),
                     "AWS_SECRET_ACCESS_KEY": secrets.token_hex(32)}
        self.settings = {"S3Endpoint": self.endpoint, "S3Bucket": BUCKET, "S3Region": REGION}
        (folder / "garage.toml").write_text(f"""
            metadata_dir = "{folder}/meta"
            data_dir = "{folder}/data"
            db_engine = "sqlite"
            replication_factor = 1
            compression_level = "none"
            rpc_bind_addr = "127.0.0.1:{PORT + 1}"
            rpc_secret = "{secrets.token_hex(32)}"
            [s3_api]
            s3_region = "{REGION}"
            api_bind_addr = "{cluster.address}:{PORT}"
            """)
        self.command = [cluster.supply("slow-s3") / "bin/garage", "-c", folder / "garage.toml"]
        self.server = None
        self.start()
        node = self.garage("node", "id", "-q").stdout.split("@")[0].strip()
        self.garage("layout", "assign", "-z", "test", "-c", "10G", node)
        self.garage("layout", "apply", "--version", "1")
        self.garage("bucket", "create", BUCKET)
        self.garage("key", "import", "--yes", *self.keys.values())
        self.garage("bucket", "allow", "--read", "--write", BUCKET, "--key",
                    self.keys["AWS_ACCESS_KEY_ID"])

    def garage(self, *arguments, check=True):
        return subprocess.run([*self.command, *arguments], capture_output=True, text=True,
                              check=check)

    def start(self):
        self.server = subprocess.Popen([*self.command, "server"], stdin=subprocess.DEVNULL,
                                       env={**os.environ, "RUST_LOG": "error"})
        wait_for(lambda: self.garage("status", check=False).returncode == 0, "Garage to start")

    def stop(self):
        self.server.kill()
        self.server.wait()

    def give_to(self, node):
        """Until the test ends."""
        node.run("sh", "-c", 'cat >"$0" && chmod 600 "$0"', "/etc/croft/s3-credentials",
                 input="".join(f"{name}={value}\n" for name, value in self.keys.items()))
        node.apply_settings(**self.settings)

    def rclone(self, *arguments):
        return self.cluster.nodes[0].run("rclone", *arguments, env={
            "RCLONE_CONFIG": "", "RCLONE_S3_PROVIDER": "Other", "RCLONE_S3_REGION": REGION,
            "RCLONE_S3_ENDPOINT": self.endpoint,
            "RCLONE_S3_ACCESS_KEY_ID": self.keys["AWS_ACCESS_KEY_ID"],
            "RCLONE_S3_SECRET_ACCESS_KEY": self.keys["AWS_SECRET_ACCESS_KEY"]})

    def objects(self):
        return set(self.rclone("lsf", "--recursive", "--files-only", f":s3:{BUCKET}").text.split())
