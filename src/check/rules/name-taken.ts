import { conflictsOver, describeConflict, type Slot } from "../analysis/claims";
import type { Rule } from "../finding";

interface Name extends Slot {
  readonly code: string;
  /** The argument with which the provider makes up a fresh name. */
  readonly prefix?: string;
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
const prefix = "name_prefix";

const NAMES: readonly Name[] = [
  named("autoscaling_group", "name", "AlreadyExists", { prefix }),
  named("cloudwatch_log_group", "name", "ResourceAlreadyExistsException", { prefix }),
  named("db_instance", "identifier", "DBInstanceAlreadyExists", { prefix: "identifier_prefix" }),
  named("db_option_group", "name", "OptionGroupAlreadyExistsFault", { prefix }),
  named("db_parameter_group", "name", "DBParameterGroupAlreadyExists", { prefix }),
  named("db_subnet_group", "name", "DBSubnetGroupAlreadyExists", { prefix }),
  named("dynamodb_table", "name", "ResourceInUseException"),
  named("ecr_repository", "name", "RepositoryAlreadyExistsException"),
  named("ecs_service", "name", "InvalidParameterException", { scope: ["cluster"] }),
  named("efs_file_system", "creation_token", "FileSystemAlreadyExists"),
  named("eks_cluster", "name", "ResourceInUseException"),
  named("eks_node_group", "node_group_name", "ResourceInUseException", {
    prefix: "node_group_name_prefix",
    scope: ["cluster_name"],
  }),
  named("elasticache_cluster", "cluster_id", "CacheClusterAlreadyExists"),
  named("elasticache_parameter_group", "name", "CacheParameterGroupAlreadyExists"),
  named("elasticache_replication_group", "replication_group_id", "ReplicationGroupAlreadyExists"),
  named("elasticache_subnet_group", "name", "CacheSubnetGroupAlreadyExists"),
  named("elb", "name", "DuplicateLoadBalancerName", { prefix }),
  named("iam_group", "name", "EntityAlreadyExists"),
  named("iam_instance_profile", "name", "EntityAlreadyExists", { prefix }),
  named("iam_policy", "name", "EntityAlreadyExists", { prefix }),
  named("iam_role", "name", "EntityAlreadyExists", { prefix }),
  named("iam_server_certificate", "name", "EntityAlreadyExists", { prefix }),
  named("iam_user", "name", "EntityAlreadyExists"),
  named("key_pair", "key_name", "InvalidKeyPair.Duplicate", { prefix: "key_name_prefix" }),
  named("kms_alias", "name", "AlreadyExistsException", { prefix }),
  named("lambda_function", "function_name", "ResourceConflictException"),
  named("launch_configuration", "name", "AlreadyExists", { prefix }),
  named("launch_template", "name", "InvalidLaunchTemplateName.AlreadyExistsException", { prefix }),
  named("lb", "name", "DuplicateLoadBalancerName", { prefix }),
  named("lb_listener", "port", "DuplicateListener", { scope: ["load_balancer_arn"] }),
  named("lb_listener_rule", "priority", "PriorityInUse", { scope: ["listener_arn"] }),
  named("lb_target_group", "name", "DuplicateTargetGroupName", { prefix }),
  named("placement_group", "name", "InvalidPlacementGroup.Duplicate"),
  named("rds_cluster", "cluster_identifier", "DBClusterAlreadyExistsFault", { prefix: "cluster_identifier_prefix" }),
  named("rds_cluster_parameter_group", "name", "DBParameterGroupAlreadyExists", { prefix }),
  named("route", "destination_cidr_block", "RouteAlreadyExists", { scope: ["route_table_id"] }),
  named("route53_record", "name", "InvalidChangeBatch", {
    scope: ["zone_id", "type", "set_identifier"],
    skips: (_plan, it) => it.willBe("allow_overwrite") === "true",
  }),
  named("route_table_association", "subnet_id", "Resource.AlreadyAssociated"),
  named("s3_bucket", "bucket", "BucketAlreadyOwnedByYou", { prefix: "bucket_prefix" }),
  named("secretsmanager_secret", "name", "ResourceExistsException", { prefix }),
  named("security_group", "name", "InvalidGroup.Duplicate", { prefix, scope: ["vpc_id"] }),
  named("ssm_parameter", "name", "ParameterAlreadyExists", { skips: (_plan, it) => it.willBe("overwrite") === "true" }),
];

export const nameTaken: Rule = {
  id: "name-taken",
  severity: "error",
  summary: "A new object asks for a unique name that is still taken",
  *check(plan) {
    for (const name of NAMES) {
      const [path] = name.paths;
      const words = {
        thing: `the ${path}`,
        outcome: `AWS refuses with ${name.code}.`,
        instead: name.prefix && `Use ${name.prefix} in place of ${path}, so that each generation has its own name.`,
      };
      for (const conflict of conflictsOver(plan, [name])) yield describeConflict(plan, conflict, words);
    }
  },
};
