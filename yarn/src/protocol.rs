//! The methods of YARN's protocols and the exceptions that callers tell apart.
//!
//! The `AWAIT_` methods are Heddle's own long polls. A stock server answers that it has no such method.

/// Submitter to ResourceManager.
pub mod client {
    use crate::proto::*;

    heddle_common::rpc_methods! { "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
        pub NEW_APPLICATION = "getNewApplication": GetNewApplicationRequest => GetNewApplicationResponse;
        pub SUBMIT = "submitApplication": SubmitApplicationRequest => SubmitApplicationResponse;
        pub REPORT = "getApplicationReport": GetApplicationReportRequest => GetApplicationReportResponse;
        pub LIST = "getApplications": GetApplicationsRequest => GetApplicationsResponse;
        pub KILL = "forceKillApplication": KillApplicationRequest => KillApplicationResponse;
        pub NODES = "getClusterNodes": GetClusterNodesRequest => GetClusterNodesResponse;
        pub METRICS = "getClusterMetrics": GetClusterMetricsRequest => GetClusterMetricsResponse;
        pub QUEUE = "getQueueInfo": GetQueueInfoRequest => GetQueueInfoResponse;
        pub QUEUE_ACCESS = "getQueueUserAcls": GetQueueUserAclsInfoRequest => GetQueueUserAclsInfoResponse;
        pub ATTEMPT = "getApplicationAttemptReport":
            GetApplicationAttemptReportRequest => GetApplicationAttemptReportResponse;
        pub ATTEMPTS = "getApplicationAttempts": GetApplicationAttemptsRequest => GetApplicationAttemptsResponse;
        pub CONTAINER = "getContainerReport": GetContainerReportRequest => GetContainerReportResponse;
        pub CONTAINERS = "getContainers": GetContainersRequest => GetContainersResponse;
        pub MOVE = "moveApplicationAcrossQueues":
            MoveApplicationAcrossQueuesRequest => MoveApplicationAcrossQueuesResponse;
        pub SET_PRIORITY = "updateApplicationPriority":
            UpdateApplicationPriorityRequest => UpdateApplicationPriorityResponse;
        pub SET_EXPIRY = "updateApplicationTimeouts":
            UpdateApplicationTimeoutsRequest => UpdateApplicationTimeoutsResponse;
        pub FAIL_ATTEMPT = "failApplicationAttempt":
            FailApplicationAttemptRequest => FailApplicationAttemptResponse;
        pub AWAIT_CHANGE = "awaitChange": AwaitChangeRequest => GetApplicationReportResponse;
    }
}

/// Administrator to ResourceManager.
pub mod admin {
    use crate::proto::*;

    heddle_common::rpc_methods! { "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB";
        pub REFRESH_QUEUES = "refreshQueues": RefreshQueuesRequest => RefreshQueuesResponse;
        pub REFRESH_NODES = "refreshNodes": RefreshNodesRequest => RefreshNodesResponse;
        pub DRAINING_NODES = "checkForDecommissioningNodes":
            CheckForDecommissioningNodesRequest => CheckForDecommissioningNodesResponse;
        pub RESIZE_NODES = "updateNodeResource": UpdateNodeResourceRequest => UpdateNodeResourceResponse;
        pub GROUPS = "getGroupsForUser": GetGroupsForUserRequest => GetGroupsForUserResponse;
    }
}

/// Application master to ResourceManager.
pub mod master {
    use crate::proto::*;

    heddle_common::rpc_methods! { "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
        pub REGISTER = "registerApplicationMaster":
            RegisterApplicationMasterRequest => RegisterApplicationMasterResponse;
        pub ALLOCATE = "allocate": AllocateRequest => AllocateResponse;
        pub FINISH = "finishApplicationMaster":
            FinishApplicationMasterRequest => FinishApplicationMasterResponse;
        pub AWAIT_NEWS = "awaitNews": AwaitNewsRequest => AwaitNewsResponse;
    }
}

/// Application master or ResourceManager to NodeManager.
pub mod containers {
    use crate::proto::*;

    heddle_common::rpc_methods! { "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB";
        pub START = "startContainers": StartContainersRequest => StartContainersResponse;
        pub STOP = "stopContainers": StopContainersRequest => StopContainersResponse;
    }
}

/// NodeManager to ResourceManager.
pub mod tracker {
    use crate::proto::*;

    heddle_common::rpc_methods! { "org.apache.hadoop.yarn.server.api.ResourceTrackerPB";
        pub REGISTER = "registerNodeManager": RegisterNodeManagerRequest => RegisterNodeManagerResponse;
        pub HEARTBEAT = "nodeHeartbeat": NodeHeartbeatRequest => NodeHeartbeatResponse;
        pub UNREGISTER = "unRegisterNodeManager":
            UnRegisterNodeManagerRequest => UnRegisterNodeManagerResponse;
        pub AWAIT_COMMANDS = "awaitCommands": AwaitCommandsRequest => AwaitNewsResponse;
    }
}

/// Java class names. Stock clients choose between failing, retrying and registering again by them.
pub mod exception {
    pub const YARN: &str = "org.apache.hadoop.yarn.exceptions.YarnException";
    pub const APPLICATION_NOT_FOUND: &str = "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException";
    pub const ATTEMPT_NOT_FOUND: &str =
        "org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException";
    pub const CONTAINER_NOT_FOUND: &str = "org.apache.hadoop.yarn.exceptions.ContainerNotFoundException";
    pub const MASTER_NOT_REGISTERED: &str =
        "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException";
    pub const INVALID_MASTER_REQUEST: &str =
        "org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException";
    pub const INVALID_RESOURCE_REQUEST: &str =
        "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException";
}
