<?xml version="1.0" encoding="UTF-8"?>
<allocations>
  <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
  <defaultMinSharePreemptionTimeout>60</defaultMinSharePreemptionTimeout>
  <queue name="root">
    <aclSubmitApps> </aclSubmitApps>
    <aclAdministerApps> ops</aclAdministerApps>
    <queue name="prod">
      <weight>2.5</weight>
      <minResources>65536 mb, 32 vcores</minResources>
      <aclSubmitApps>etl,zoë</aclSubmitApps>
    </queue>
    <queue name="dev">
      <maxResources>50%</maxResources>
      <aclSubmitApps> staff</aclSubmitApps>
      <queue name="ci">
        <maxResources>20%</maxResources>
        <maxRunningApps>40</maxRunningApps>
        <schedulingPolicy>fifo</schedulingPolicy>
      </queue>
    </queue>
  </queue>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="nestedUserQueue">
      <rule name="default" queue="dev" create="false"/>
    </rule>
    <rule name="reject"/>
  </queuePlacementPolicy>
</allocations>
