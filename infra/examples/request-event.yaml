AWSTemplateFormatVersion: "2010-09-09"
Description: Starts a change for each `Change Request` event on a bus of its own

# Whoever may put events on this bus is a stepback operator: the sender chooses the source and the
# whole request. So these rules do not belong on the default bus, which many roles may write to.

Parameters:
  Prefix:
    Description: The prefix that stepback was installed with
    Type: String
    Default: stepback
    AllowedPattern: "[a-z0-9-]{1,20}"

Resources:
  Bus:
    Type: AWS::Events::EventBus
    Properties:
      Name: !Sub ${Prefix}-requests

  SenderPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Sends requests to stepback
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: events:PutEvents
            Resource: !GetAtt Bus.Arn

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
              ArnLike:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/${Bus}/*
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: states:StartExecution
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-eip-attach
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-eip-release
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-egress-enable
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-egress-disable
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-batch-replace
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-batch-delete
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-network-create
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-network-delete
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-subnet-route
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-janitor
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-env-join
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-env-leave
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-transaction

  EipAttach:
    Type: AWS::Events::Rule
    Properties:
      Name: eip-attach
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [eip-attach] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-eip-attach
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  EipRelease:
    Type: AWS::Events::Rule
    Properties:
      Name: eip-release
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [eip-release] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-eip-release
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  EgressEnable:
    Type: AWS::Events::Rule
    Properties:
      Name: egress-enable
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [egress-enable] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-egress-enable
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  EgressDisable:
    Type: AWS::Events::Rule
    Properties:
      Name: egress-disable
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [egress-disable] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-egress-disable
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  BatchReplace:
    Type: AWS::Events::Rule
    Properties:
      Name: batch-replace
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [batch-replace] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-batch-replace
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  BatchDelete:
    Type: AWS::Events::Rule
    Properties:
      Name: batch-delete
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [batch-delete] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-batch-delete
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  NetworkCreate:
    Type: AWS::Events::Rule
    Properties:
      Name: network-create
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [network-create] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-network-create
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  NetworkDelete:
    Type: AWS::Events::Rule
    Properties:
      Name: network-delete
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [network-delete] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-network-delete
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  SubnetRoute:
    Type: AWS::Events::Rule
    Properties:
      Name: subnet-route
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [subnet-route] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-subnet-route
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  Janitor:
    Type: AWS::Events::Rule
    Properties:
      Name: janitor
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [janitor] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-janitor
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  EnvJoin:
    Type: AWS::Events::Rule
    Properties:
      Name: env-join
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [env-join] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-env-join
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  EnvLeave:
    Type: AWS::Events::Rule
    Properties:
      Name: env-leave
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [env-leave] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-env-leave
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

  Transaction:
    Type: AWS::Events::Rule
    Properties:
      Name: transaction
      EventBusName: !Ref Bus
      EventPattern:
        source: [stepback]
        detail-type: [Change Request]
        detail: { workflow: [transaction] }
      Targets:
        - Id: start
          Arn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-transaction
          RoleArn: !GetAtt Role.Arn
          InputTransformer:
            InputPathsMap: { request: $.detail }
            InputTemplate: !Sub '{"trigger": "bus:${Bus}", "request": <request>}'

Outputs:
  Bus:
    Value: !Ref Bus
  SenderPolicy:
    Description: Attach this to the roles that may send requests
    Value: !Ref SenderPolicy
