"""Drives a cluster with yarn-api-client. The argument is the ResourceManager's web address."""

import sys
import time

from yarn_api_client import NodeManager, ResourceManager
from yarn_api_client.errors import APIError


def wait_for(probe):
    deadline = time.monotonic() + 120
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


manager = ResourceManager([f"http://{sys.argv[1]}"])
assert manager.cluster_information().data["clusterInfo"]["state"] == "STARTED"
assert manager.cluster_metrics().data["clusterMetrics"]["activeNodes"] == 1
assert manager.cluster_scheduler_queue("a")["capacity"] == 60

app = manager.cluster_new_application().data["application-id"]
manager.cluster_submit_application(
    {
        "application-id": app,
        "application-name": "from python",
        "application-type": "SHELL",
        "queue": "a",
        "am-container-spec": {"commands": {"command": "sleep 600"}},
        "resource": {"memory": 256, "vCores": 1},
    }
)
assert manager.cluster_application(app).data["app"]["name"] == "from python"
assert [one["id"] for one in manager.cluster_applications(states=["ACCEPTED"]).data["apps"]["app"]] == [app]
statistics = manager.cluster_application_statistics(states=["ACCEPTED"], application_types=["SHELL"])
assert statistics.data["appStatInfo"]["statItem"][0]["count"] == 1

node = manager.cluster_nodes().data["nodes"]["node"][0]
assert manager.cluster_node(node["id"]).data["node"]["state"] == "RUNNING"
node_manager = NodeManager(f"http://{node['nodeHTTPAddress']}")
assert node_manager.node_information().data["nodeInfo"]["id"] == node["id"]
container = wait_for(lambda: (node_manager.node_containers().data["containers"] or {}).get("container"))[0]["id"]
assert node_manager.node_container(container).data["container"]["totalMemoryNeededMB"] == 256
assert node_manager.node_application(app).data["app"]["id"] == app
assert manager.cluster_application_attempts(app).data["appAttempts"]["appAttempt"][0]["containerId"] == container

manager.cluster_change_application_queue(app, "b")
assert manager.cluster_get_application_queue(app).data["queue"] == "root.b"
manager.cluster_change_application_priority(app, 3)
assert manager.cluster_get_application_priority(app).data["priority"] == 3
manager.cluster_application_kill(app)
wait_for(lambda: manager.cluster_application_state(app).data["state"] == "KILLED")

try:
    manager.cluster_application("application_1_0001")
except APIError as error:
    assert "404" in str(error)
else:
    raise AssertionError("an unknown application was found")
