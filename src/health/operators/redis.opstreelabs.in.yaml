# Opstree's Redis operator.
- apiVersion: redis.redis.opstreelabs.in/v1beta2
  kind: RedisCluster
  current: status.state == 'Ready'
