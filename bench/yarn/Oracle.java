import com.fasterxml.jackson.databind.*;
import java.io.File;
import java.net.*;
import java.nio.file.*;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.*;
import org.apache.hadoop.service.ServiceOperations;
import org.apache.hadoop.util.ExitUtil;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.SchedulerInvalidResourceRequestException;
import org.apache.hadoop.yarn.security.*;
import org.apache.hadoop.yarn.server.api.protocolrecords.RegisterNodeManagerRequest;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.*;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

/**
 * What YARN makes of queue files. Reads a JSON list of trials on standard input and prints one line
 * of JSON for each. oracle/trials.ts writes the trials. Argument: a scratch folder.
 */
public final class Oracle {
  record Node(int memory, int cpu, String pool) {}
  record App(String user, List<String> groups, String queue, int count, int memory, int cpu) {}
  record Trial(String file, boolean fair, Map<String, String> site, List<Node> nodes, List<App> apps, List<String> rest) {}

  private static final ObjectMapper JSON = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
  private static Path scratch;
  private static final Map<String, List<String>> GROUPS = new HashMap<>();

  public static final class TrialGroups implements GroupMappingServiceProvider {
    public List<String> getGroups(String user) { return GROUPS.getOrDefault(user, List.of(user)); }
    public void cacheGroupsRefresh() {}
    public void cacheGroupsAdd(List<String> groups) {}
  }

  /** FairScheduler checks ACLs whatever yarn.acl.enable says. */
  public static final class TrialAuthorizer extends ConfiguredYarnAuthorizer {
    static volatile boolean enforces;
    @Override public boolean checkPermission(AccessRequest request) { return !enforces || super.checkPermission(request); }
  }

  public static void main(String[] args) throws Exception {
    scratch = Path.of(args[0]);
    ExitUtil.disableSystemExit();
    DefaultMetricsSystem.setMiniClusterMode(true);
    // Hadoop's threads would keep the JVM alive after a throw.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    for (var trial : JSON.readValue(System.in, Trial[].class)) System.out.println(JSON.writeValueAsString(run(trial)));
    System.exit(0);
  }

  private static Map<String, Object> run(Trial trial) throws Exception {
    QueueMetrics.clearQueueMetrics();
    var manager = new ResourceManager() {
      @Override protected void startWepApp() {
        if (!trial.rest.isEmpty()) super.startWepApp();
      }
    };
    try {
      try {
        manager.init(configure(trial));
        manager.start();
      } catch (RuntimeException refusal) {
        Throwable cause = refusal;
        while (cause.getCause() != null) cause = cause.getCause();
        return Map.of("refusal", cause.toString());
      }
      addNodes(manager, trial.nodes);
      var queues = new TreeMap<String, Object>();
      if (manager.getResourceScheduler() instanceof FairScheduler fair) describe(fair, queues);
      else describe(((CapacityScheduler) manager.getResourceScheduler()).getRootQueue(), trial, queues);
      var apps = settle(manager, trial.apps);
      return Map.of("queues", queues, "apps", apps, "rest", fetch(manager, trial.rest));
    } finally {
      ServiceOperations.stopQuietly(manager);
    }
  }

  private static YarnConfiguration configure(Trial trial) throws Exception {
    var conf = Cluster.addresses(0);
    for (var name : List.of("", "scheduler.", "resource-tracker.", "admin.")) {
      conf.set("yarn.resourcemanager." + name + "address", "127.0.0.1:0");
    }
    // The web server does not tell which port it took, so find it a free one.
    try (var free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      conf.set(YarnConfiguration.RM_WEBAPP_ADDRESS, "127.0.0.1:" + free.getLocalPort());
    }
    var store = Files.createTempDirectory(scratch, "store").toUri();
    conf.set("hadoop.security.group.mapping", TrialGroups.class.getName());
    conf.set("yarn.authorization-provider", TrialAuthorizer.class.getName());
    TrialAuthorizer.enforces = trial.site.containsKey("yarn.acl.enable");
    conf.set("yarn.node-labels.enabled", "" + !trial.fair);
    conf.set("yarn.node-labels.fs-store.root-dir", store + "/labels");
    conf.set("yarn.node-attribute.fs-store.root-dir", store + "/attributes");
    if (trial.fair) conf.set("yarn.scheduler.fair.allocation.file", trial.file);
    else addQueueFile(conf, new File(trial.file));
    conf.set("yarn.resourcemanager.scheduler.class", (trial.fair ? FairScheduler.class : CapacityScheduler.class).getName());
    trial.site.forEach(conf::set);
    ResourceUtils.resetResourceTypes(conf);
    return conf;
  }

  /** Hadoop reads only XML; Ambari and the REST API hand it the other two forms key by key. */
  private static void addQueueFile(YarnConfiguration conf, File file) throws Exception {
    if (file.getName().endsWith(".xml")) conf.addResource(file.toURI().toURL());
    else if (file.getName().endsWith(".json")) {
      for (var entry : JSON.readTree(file).get("property")) conf.set(entry.get("name").asText(), entry.get("value").asText());
    } else {
      for (var line : Files.readAllLines(file.toPath())) {
        var pair = line.split("=", 2);
        if (pair.length == 2 && !line.startsWith("#")) conf.set(pair[0], pair[1]);
      }
    }
    conf.set("yarn.scheduler.capacity.schedule-asynchronously.enable", "false");
  }

  private static void addNodes(ResourceManager manager, List<Node> nodes) throws Exception {
    var labels = manager.getRMContext().getNodeLabelManager();
    for (int i = 0; i < nodes.size(); i++) {
      var node = nodes.get(i);
      var id = NodeId.newInstance("127.0.0.1", 1024 + i);
      if (node.pool != null) {
        if (!labels.containsNodeLabel(node.pool)) labels.addToCluserNodeLabels(Set.of(NodeLabel.newInstance(node.pool)));
        labels.addLabelsToNode(Map.of(id, Set.of(node.pool)));
      }
      manager.getResourceTrackerService().registerNodeManager(RegisterNodeManagerRequest.newInstance(
          id, 0, Resource.newInstance(node.memory, node.cpu), "3.5.0",
          List.of(), List.of()));
    }
    while (manager.getResourceScheduler().getNumClusterNodes() < nodes.size()) Thread.sleep(1);
    // The node is counted a moment before the queues' shares follow; this waits for the lock they hold.
    beat(manager);
  }

  private static void describe(CSQueue queue, Trial trial, Map<String, Object> queues) {
    var pools = new TreeMap<String, Object>();
    for (var node : trial.nodes) {
      var pool = node.pool == null ? "" : node.pool;
      var quotas = queue.getQueueResourceQuotas();
      var labels = queue.getAccessibleNodeLabels();
      var max = pool.isEmpty() || labels.contains("*") || labels.contains(pool) ? quotas.getEffectiveMaxResource(pool) : Resource.newInstance(0, 0);
      pools.put(pool, bounds(quotas.getEffectiveMinResource(pool), max));
    }
    queues.put(queue.getQueuePath(), pools);
    if (queue.getChildQueues() != null) for (var child : queue.getChildQueues()) describe(child, trial, queues);
  }

  private static void describe(FairScheduler scheduler, Map<String, Object> queues) {
    for (var queue : scheduler.getQueueManager().getQueues()) {
      queues.put(queue.getName(), Map.of("", bounds(queue.getMinShare(), queue.getMaxShare())));
    }
  }

  private static Object bounds(Resource guarantee, Resource max) {
    return Map.of(
        "guarantee", Map.of("memory", guarantee.getMemorySize(), "cpu", guarantee.getVirtualCores()),
        "max", Map.of("memory", max.getMemorySize(), "cpu", max.getVirtualCores()));
  }

  /** Every app asks before any node beats. Gives each app's queue and containers; no queue if it was refused. */
  private static List<Object> settle(ResourceManager manager, List<App> apps) throws Exception {
    var scheduler = (AbstractYarnScheduler<?, ?>) manager.getResourceScheduler();
    var attempts = new ArrayList<SchedulerApplicationAttempt>();
    for (var app : apps) {
      var attempt = submit(manager, app);
      attempts.add(attempt);
      if (attempt == null || app.count == 0) continue;
      var ask = ResourceRequest.newInstance(Priority.newInstance(1), ResourceRequest.ANY, Resource.newInstance(app.memory, app.cpu), app.count);
      ask.setNodeLabelExpression(Objects.requireNonNullElse(attempt.getQueue().getDefaultNodeLabelExpression(), ""));
      try {
        scheduler.allocate(attempt.getApplicationAttemptId(), new ArrayList<>(List.of(ask)), null, List.of(), null, null, new ContainerUpdates());
      } catch (SchedulerInvalidResourceRequestException nothingFits) {
        // FairScheduler refuses an ask in a queue whose maximum is 0, so the app gets nothing.
      }
    }
    for (int quietRounds = 0, placed = -1; quietRounds < 3; ) {
      beat(manager);
      int now = attempts.stream().filter(Objects::nonNull).mapToInt(attempt -> attempt.getLiveContainers().size()).sum();
      quietRounds = now == placed ? quietRounds + 1 : 0;
      placed = now;
    }
    return attempts.stream().<Object>map(attempt -> attempt == null ? Map.of("containers", 0) : Map.of(
        "queue", attempt.getQueue() instanceof CSQueue queue ? queue.getQueuePath() : attempt.getQueue().getQueueName(),
        "containers", attempt.getLiveContainers().size())).toList();
  }

  private static void beat(ResourceManager manager) {
    var scheduler = manager.getResourceScheduler();
    if (scheduler instanceof FairScheduler fair) fair.update();
    for (var node : manager.getRMContext().getRMNodes().values()) scheduler.handle(new NodeUpdateSchedulerEvent(node));
  }

  private static SchedulerApplicationAttempt submit(ResourceManager manager, App app) throws Exception {
    GROUPS.put(app.user, app.groups);
    Groups.getUserToGroupsMappingService(manager.getConfig()).refresh();
    ApplicationId id;
    try {
      id = UserGroupInformation.createRemoteUser(app.user).doAs(
          (PrivilegedExceptionAction<ApplicationId>) () -> Cluster.submit(manager.getClientRMService(), app.queue));
    } catch (java.lang.reflect.UndeclaredThrowableException refused) {
      return null;
    }
    var scheduler = (AbstractYarnScheduler<?, ?>) manager.getResourceScheduler();
    while (manager.getRMContext().getRMApps().get(id).getState() != RMAppState.FAILED) {
      var attempt = scheduler.getApplicationAttempt(ApplicationAttemptId.newInstance(id, 1));
      if (attempt != null) return attempt;
      Thread.sleep(2);
    }
    return null;
  }

  /** `{app}` and `{node}` in a path stand for one of each. */
  private static Map<String, JsonNode> fetch(ResourceManager manager, List<String> paths) throws Exception {
    // No real node has reported, and YARN's view of a node fails without these.
    for (var node : ((AbstractYarnScheduler<?, ?>) manager.getResourceScheduler()).getNodeTracker().getAllNodes()) {
      node.setNodeUtilization(ResourceUtilization.newInstance(0, 0, 0));
    }
    var replies = new TreeMap<String, JsonNode>();
    for (var path : paths) {
      var app = manager.getRMContext().getRMApps().keySet().iterator().next().toString();
      var url = "http://" + manager.getConfig().get(YarnConfiguration.RM_WEBAPP_ADDRESS) + "/ws/v1/cluster/" + path.replace("{app}", app).replace("{node}", "127.0.0.1:1024");
      var connection = (HttpURLConnection) URI.create(url).toURL().openConnection(Proxy.NO_PROXY);
      connection.setRequestProperty("Accept", "application/json");
      replies.put(path, JSON.readTree(connection.getResponseCode() < 400 ? connection.getInputStream() : connection.getErrorStream()));
    }
    return replies;
  }
}
