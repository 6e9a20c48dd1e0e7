// Names, and keys of several fields, that AWS allows once.
import type { Resource } from "../../terraform/plan/resource";
import type { Slot } from "../analysis/slot";
import { permissionOf, PEERS, RULE_TYPES } from "./permissions";

export interface Name extends Slot {
  readonly code: string;
  /** @default the argument's name */
  readonly thing?: string;
  /** The argument with which the provider makes up a fresh name. */
  readonly prefix?: string;
  /** How long that may be, where the name has little room. */
  readonly prefixLength?: number;
}

const named = (type: string, path: string, code: string, more: Partial<Name> = {}): Name => ({
  type: `aws_${type}`,
  pool: type,
  paths: [path],
  code,
  // A module passes both arguments on, one of them null. The name is then unknown, and new.
  skips: (_plan, it) => it.creates && it.isUnknown(path) && it.willBe(more.prefix ?? path) !== undefined,
  ...more,
});

const keyed = (type: string, path: string, scope: string[], code: string, more: Partial<Name> = {}): Name =>
  named(type, path, code, { scope, ...more });

const prefix = "name_prefix";
const SHORT_PREFIX = { prefix, prefixLength: 6 };
const CLUSTER_PREFIX = { prefix: "cluster_identifier_prefix" };

const SECURITY_GROUP_RULES = RULE_TYPES.flatMap((type): Name[] => {
  const rule = { type, pool: "rule", scope: ["security_group_id"], code: "InvalidPermission.Duplicate" };
  const toPeers: Name = { ...rule, paths: PEERS[type], thing: "the same ports for", qualifier: permissionOf };
  if (type !== "aws_security_group_rule") return [toPeers];
  const qualifier: Name["qualifier"] = (it, moment) =>
    it[moment]("self")[0] === "true" ? permissionOf(it, moment) : undefined;
  return [toPeers, { ...toPeers, paths: ["security_group_id"], qualifier }];
});

const RECORD_TYPES = ["A", "AAAA", "CAA", "CNAME", "MX", "NS", "PTR", "SRV", "TXT"];

/** A name may leave out its zone. A CNAME shares its name with no other type. */
const recordsOf: Name["meaningsOf"] = (plan, value, record, moment) => {
  const spell = (name: string): string => name.toLowerCase().replace(/\.$/, "");
  const zone = plan.withId("aws_route53_zone", record[moment]("zone_id")[0])?.was("name");
  const isRelative = zone !== undefined && !`.${spell(value)}`.endsWith(`.${spell(zone)}`);
  const name = spell(isRelative ? `${spell(value)}.${zone}` : value);
  const types = record[moment]("type").flatMap((type) => (type === "CNAME" ? RECORD_TYPES : type));
  return types.map((type) => `${name} ${type}`);
};

/** For how many days a deleted secret can be restored, and so keeps its name. */
export const recoveryDaysOf = (secret: Resource): number =>
  secret.destroys && !secret.isReplacedCreateFirst ? Number(secret.was("recovery_window_in_days") ?? 30) : 0;

export const NAMES: readonly Name[] = [
  named("autoscaling_group", "name", "AlreadyExists", { prefix }),
  named("backup_vault", "name", "AlreadyExistsException"),
  named("batch_compute_environment", "name", "ClientException", { prefix }),
  named("cloudfront_cache_policy", "name", "CachePolicyAlreadyExists"),
  named("cloudfront_distribution", "aliases", "CNAMEAlreadyExists", { thing: "the alias" }),
  named("cloudfront_function", "name", "FunctionAlreadyExists"),
  named("cloudfront_origin_access_control", "name", "OriginAccessControlAlreadyExists"),
  named("cloudwatch_log_group", "name", "ResourceAlreadyExistsException", { prefix }),
  named("cognito_user_pool_domain", "domain", "InvalidParameterException"),
  named("db_instance", "identifier", "DBInstanceAlreadyExists", { prefix: "identifier_prefix" }),
  named("db_option_group", "name", "OptionGroupAlreadyExistsFault", { prefix }),
  named("db_parameter_group", "name", "DBParameterGroupAlreadyExists", { prefix }),
  named("db_subnet_group", "name", "DBSubnetGroupAlreadyExists", { prefix }),
  named("docdb_cluster", "cluster_identifier", "DBClusterAlreadyExistsFault", CLUSTER_PREFIX),
  named("docdb_cluster_parameter_group", "name", "DBParameterGroupAlreadyExists", { prefix }),
  named("dynamodb_table", "name", "ResourceInUseException"),
  named("ecr_repository", "name", "RepositoryAlreadyExistsException"),
  named("ecs_capacity_provider", "name", "ClientException"),
  named("efs_file_system", "creation_token", "FileSystemAlreadyExists"),
  named("eks_cluster", "name", "ResourceInUseException"),
  named("elasticache_cluster", "cluster_id", "CacheClusterAlreadyExists"),
  named("elasticache_parameter_group", "name", "CacheParameterGroupAlreadyExists"),
  named("elasticache_replication_group", "replication_group_id", "ReplicationGroupAlreadyExists"),
  named("elasticache_subnet_group", "name", "CacheSubnetGroupAlreadyExists"),
  named("elb", "name", "DuplicateLoadBalancerName", SHORT_PREFIX),
  named("iam_group", "name", "EntityAlreadyExists"),
  named("iam_instance_profile", "name", "EntityAlreadyExists", { prefix }),
  named("iam_openid_connect_provider", "url", "EntityAlreadyExists"),
  named("iam_policy", "name", "EntityAlreadyExists", { prefix }),
  named("iam_role", "name", "EntityAlreadyExists", { prefix }),
  named("iam_server_certificate", "name", "EntityAlreadyExists", { prefix }),
  named("iam_user", "name", "EntityAlreadyExists"),
  named("key_pair", "key_name", "InvalidKeyPair.Duplicate", { prefix: "key_name_prefix" }),
  named("kinesis_stream", "name", "ResourceInUseException"),
  named("kms_alias", "name", "AlreadyExistsException", { prefix }),
  named("lambda_function", "function_name", "ResourceConflictException"),
  named("launch_configuration", "name", "AlreadyExists", { prefix }),
  named("launch_template", "name", "InvalidLaunchTemplateName.AlreadyExistsException", { prefix }),
  named("lb", "name", "DuplicateLoadBalancerName", SHORT_PREFIX),
  named("lb_target_group", "name", "DuplicateTargetGroupName", SHORT_PREFIX),
  named("msk_cluster", "cluster_name", "ConflictException"),
  named("msk_configuration", "name", "ConflictException"),
  named("opensearch_domain", "domain_name", "ResourceAlreadyExistsException"),
  named("placement_group", "name", "InvalidPlacementGroup.Duplicate"),
  named("rds_cluster", "cluster_identifier", "DBClusterAlreadyExistsFault", CLUSTER_PREFIX),
  named("rds_cluster_instance", "identifier", "DBInstanceAlreadyExists", { prefix: "identifier_prefix" }),
  named("rds_cluster_parameter_group", "name", "DBParameterGroupAlreadyExists", { prefix }),
  named("redshift_cluster", "cluster_identifier", "ClusterAlreadyExists"),
  named("route_table_association", "subnet_id", "Resource.AlreadyAssociated"),
  named("s3_bucket", "bucket", "BucketAlreadyOwnedByYou", { prefix: "bucket_prefix" }),
  named("secretsmanager_secret", "name", "ResourceExistsException", {
    prefix,
    skips: (_plan, it) => recoveryDaysOf(it) > 0 || (it.creates && it.isUnknown("name")),
  }),
  named("ssm_document", "name", "DocumentAlreadyExists"),
  named("ssm_parameter", "name", "ParameterAlreadyExists", { skips: (_plan, it) => it.willBe("overwrite") === "true" }),

  keyed("api_gateway_base_path_mapping", "base_path", ["domain_name"], "ConflictException"),
  keyed("api_gateway_method", "http_method", ["resource_id"], "ConflictException"),
  keyed("api_gateway_resource", "path_part", ["parent_id"], "ConflictException"),
  keyed("api_gateway_stage", "stage_name", ["rest_api_id"], "ConflictException"),
  keyed("apigatewayv2_route", "route_key", ["api_id"], "ConflictException"),
  keyed("apigatewayv2_stage", "name", ["api_id"], "ConflictException"),
  keyed("ec2_managed_prefix_list_entry", "cidr", ["prefix_list_id"], "InvalidParameterValue"),
  keyed(
    "ec2_transit_gateway_route",
    "destination_cidr_block",
    ["transit_gateway_route_table_id"],
    "RouteAlreadyExists",
  ),
  keyed("ec2_transit_gateway_vpc_attachment", "vpc_id", ["transit_gateway_id"], "DuplicateTransitGatewayAttachment"),
  keyed("ecs_service", "name", ["cluster"], "InvalidParameterException"),
  keyed("efs_mount_target", "subnet_id", ["file_system_id"], "MountTargetConflict", {
    thing: "the zone of",
    meaningsOf: (plan, id) => [plan.withId("aws_subnet", id)?.was("availability_zone") ?? id],
  }),
  keyed("eks_access_entry", "principal_arn", ["cluster_name"], "ResourceInUseException"),
  keyed("eks_addon", "addon_name", ["cluster_name"], "ResourceInUseException"),
  keyed("eks_fargate_profile", "fargate_profile_name", ["cluster_name"], "ResourceInUseException"),
  keyed("eks_node_group", "node_group_name", ["cluster_name"], "ResourceInUseException", {
    prefix: "node_group_name_prefix",
  }),
  keyed("lambda_alias", "name", ["function_name"], "ResourceConflictException"),
  keyed("lambda_event_source_mapping", "event_source_arn", ["function_name", "topics"], "ResourceConflictException"),
  keyed("lambda_permission", "statement_id", ["function_name", "qualifier"], "ResourceConflictException", {
    prefix: "statement_id_prefix",
  }),
  keyed("lb_listener", "port", ["load_balancer_arn"], "DuplicateListener"),
  keyed("lb_listener_rule", "priority", ["listener_arn"], "PriorityInUse"),
  keyed("network_acl_rule", "rule_number", ["network_acl_id", "egress"], "NetworkAclEntryAlreadyExists"),
  keyed("route", "destination_cidr_block", ["route_table_id"], "RouteAlreadyExists", {
    paths: ["destination_cidr_block", "destination_ipv6_cidr_block", "destination_prefix_list_id"],
    thing: "the destination",
  }),
  keyed("route53_record", "name", ["zone_id", "set_identifier"], "InvalidChangeBatch", {
    meaningsOf: recordsOf,
    skips: (_plan, it) => it.willBe("allow_overwrite") === "true",
  }),
  keyed("security_group", "name", ["vpc_id"], "InvalidGroup.Duplicate", { prefix }),
  ...["wafv2_ip_set", "wafv2_regex_pattern_set", "wafv2_rule_group", "wafv2_web_acl"].map((type) =>
    keyed(type, "name", ["scope"], "WAFDuplicateItemException", { prefix }),
  ),
  ...SECURITY_GROUP_RULES,
];
