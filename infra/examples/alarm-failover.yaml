AWSTemplateFormatVersion: "2010-09-09"
Description: Moves an Elastic IP from a primary to a standby when a CloudWatch alarm fires

Parameters:
  Prefix:
    Description: The prefix that stepback was installed with
    Type: String
    Default: stepback
    AllowedPattern: "[a-z0-9-]{1,20}"
  AlarmName:
    Description: An existing alarm that fires when the primary is down
    Type: String
    MinLength: 1
  Address:
    Description: The address's allocation id or IP
    Type: String
    AllowedPattern: eipalloc-[0-9a-f]+|[0-9]+(\.[0-9]+){3}
  Primary:
    Description: The instance or interface that the address may be taken from
    Type: String
    AllowedPattern: (i|eni)-[0-9a-f]+
  Standby:
    Description: The instance or interface that gets the address
    Type: String
    AllowedPattern: (i|eni)-[0-9a-f]+

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
              ArnEquals:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/${AWS::StackName}
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-eip-attach

  Rule:
    Type: AWS::Events::Rule
    Properties:
      Name: !Ref AWS::StackName
      EventPattern:
        source: [aws.cloudwatch]
        detail-type: [CloudWatch Alarm State Change]
        resources:
          - !Sub arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:${AlarmName}
        detail:
          state:
            value: [ALARM]
      Targets:
        - Id: failover
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-eip-attach
          RoleArn: !GetAtt Role.Arn
          # By default a failed start is retried for a day, long after the primary may be back.
          RetryPolicy: { MaximumEventAgeInSeconds: 900, MaximumRetryAttempts: 185 }
          # The event's id names the change, so an event delivered twice fails over once.
          # `hold`, because a rollback would hand the address back to the broken primary.
          InputTransformer:
            InputPathsMap: { event: $.id }
            InputTemplate: !Sub >-
              {"id": "alarm-<event>", "address": "${Address}", "from": "${Primary}",
              "target": "${Standby}", "on_failure": "hold", "started_by": "rule:${AWS::StackName}"}
