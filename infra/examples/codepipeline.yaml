AWSTemplateFormatVersion: "2010-09-09"
Description: A pipeline that runs the request in request.json as a stepback change

Parameters:
  Prefix:
    Description: The prefix that stepback was installed with
    Type: String
    Default: stepback
    AllowedPattern: "[a-z0-9-]{1,20}"
  Workflow:
    Description: The workflow that the pipeline may run
    Type: String
    AllowedValues:
      - eip-attach
      - eip-release
      - egress-enable
      - egress-disable
      - batch-replace
      - batch-delete
      - network-create
      - network-delete
      - subnet-route
      - janitor
      - env-join
      - env-leave
      - transaction

Resources:
  # Holds request.zip and the pipeline's artifacts. Whoever may write to it chooses the request.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VersioningConfiguration: { Status: Enabled }
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: codepipeline.amazonaws.com }
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
      Policies:
        - PolicyName: pipeline
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [s3:GetBucketAcl, s3:GetBucketLocation, s3:GetBucketVersioning]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion, s3:PutObject, s3:PutObjectAcl]
                Resource: !Sub ${Bucket.Arn}/*
              - Effect: Allow
                Action: [states:DescribeStateMachine, states:StartExecution]
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-${Workflow}
              - Effect: Allow
                Action: states:DescribeExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${Prefix}-${Workflow}:pipeline-*

  Pipeline:
    Type: AWS::CodePipeline::Pipeline
    Properties:
      PipelineType: V2
      ExecutionMode: QUEUED
      RoleArn: !GetAtt Role.Arn
      ArtifactStore: { Type: S3, Location: !Ref Bucket }
      Stages:
        - Name: Source
          Actions:
            - Name: Request
              ActionTypeId: { Category: Source, Owner: AWS, Provider: S3, Version: "1" }
              Configuration:
                S3Bucket: !Ref Bucket
                S3ObjectKey: request.zip
                PollForSourceChanges: "false"
              OutputArtifacts: [{ Name: Request }]
        - Name: Change
          Actions:
            - Name: Run
              ActionTypeId: { Category: Invoke, Owner: AWS, Provider: StepFunctions, Version: "1" }
              Configuration:
                StateMachineArn: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Prefix}-${Workflow}
                ExecutionNamePrefix: pipeline
                InputType: FilePath
                Input: request.json
              InputArtifacts: [{ Name: Request }]
              OutputArtifacts: [{ Name: Result }]

Outputs:
  Bucket:
    Value: !Ref Bucket
  Pipeline:
    Value: !Ref Pipeline
