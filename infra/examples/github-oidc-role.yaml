AWSTemplateFormatVersion: "2010-09-09"
Description: Two roles for a GitHub repository. Its pull requests may only plan, and one environment may run changes

Parameters:
  Prefix:
    Description: The prefix that stepback was installed with
    Type: String
    Default: stepback
    AllowedPattern: "[a-z0-9-]{1,20}"
  Repository:
    Description: >-
      The repository as the token's `sub` claim spells it: owner@123/name@456 with immutable
      subject claims (repositories created since 15 July 2026), otherwise owner/name
    Type: String
    AllowedPattern: '[\w.-]+(@[0-9]+)?/[\w.-]+(@[0-9]+)?'
  Environment:
    Description: The GitHub environment of the run job
    Type: String
    Default: production
  CreateProvider:
    Description: Whether to create GitHub's identity provider, of which an account can have only one
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]

Conditions:
  NeedsProvider: !Equals [!Ref CreateProvider, "true"]

Resources:
  Provider:
    Type: AWS::IAM::OIDCProvider
    Condition: NeedsProvider
    Properties:
      Url: https://token.actions.githubusercontent.com
      ClientIdList: [sts.amazonaws.com]

  PlanRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Federated: !If
                - NeedsProvider
                - !Ref Provider
                - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/token.actions.githubusercontent.com
            Action: sts:AssumeRoleWithWebIdentity
            Condition:
              StringEquals:
                token.actions.githubusercontent.com:aud: sts.amazonaws.com
                token.actions.githubusercontent.com:sub: !Sub repo:${Repository}:pull_request
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${Prefix}-planner-${AWS::Region}

  RunRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Federated: !If
                - NeedsProvider
                - !Ref Provider
                - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/token.actions.githubusercontent.com
            Action: sts:AssumeRoleWithWebIdentity
            Condition:
              StringEquals:
                token.actions.githubusercontent.com:aud: sts.amazonaws.com
                token.actions.githubusercontent.com:sub: !Sub repo:${Repository}:environment:${Environment}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${Prefix}-operator-${AWS::Region}

Outputs:
  PlanRoleArn:
    Description: The value for the repository variable STEPBACK_PLAN_ROLE
    Value: !GetAtt PlanRole.Arn
  RunRoleArn:
    Description: The value for the repository variable STEPBACK_RUN_ROLE
    Value: !GetAtt RunRole.Arn
