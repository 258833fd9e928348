"""Drives a cluster with yarn-api-client, and prints what it heard. Arguments: address token."""
import json
import sys

from yarn_api_client import ResourceManager

manager = ResourceManager([sys.argv[1]], auth=("yarn", sys.argv[2]))
app = manager.cluster_applications(states=["RUNNING"], user="ann").data["apps"]["app"][0]["id"]
queue = manager.cluster_scheduler_queue("prod")
heard = {
    "state": manager.cluster_information().data["clusterInfo"]["state"],
    "allocatedMB": manager.cluster_metrics().data["clusterMetrics"]["allocatedMB"],
    "partition": manager.cluster_queue_partition(queue, ""),
    "statistics": manager.cluster_application_statistics(states=["RUNNING"]).data,
    "name": manager.cluster_application(app).data["app"]["name"],
    "nodes": [node["id"] for node in manager.cluster_nodes(["RUNNING"]).data["nodes"]["node"]],
    "containers": manager.cluster_node("n1").data["node"]["numContainers"],
    "before": manager.cluster_application_state(app).data,
}
manager.cluster_change_application_priority(app, 7)
manager.cluster_change_application_queue(app, "dev.eng")
manager.cluster_application_kill(app)
heard["after"] = {
    **manager.cluster_get_application_priority(app).data,
    **manager.cluster_get_application_queue(app).data,
    **manager.cluster_application_state(app).data,
}
print(json.dumps(heard))
