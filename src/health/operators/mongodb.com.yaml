# MongoDB's community operator.
- apiVersion: mongodbcommunity.mongodb.com/v1
  kind: MongoDBCommunity
  current: status.phase == 'Running'
