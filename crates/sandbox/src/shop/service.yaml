AWSTemplateFormatVersion: "2010-09-09"
Description: A service that uses a shared environment's load balancer, and on request its NAT gateway.

Parameters:
  EnvironmentStack: { Type: String }
  Workload: { Type: String }
  Uses: { Type: CommaDelimitedList, Default: ALBWorkloads }

Resources:
  Environment:
    Type: Custom::StepbackEnvironment
    Properties:
      ServiceToken: !ImportValue stepback-EnvironmentServiceToken
      ServiceTimeout: 1800
      Stack: !Ref EnvironmentStack
      Workload: !Ref Workload
      Uses: !Ref Uses
      # Every attribute that this template reads. Adding one makes CloudFormation ask again.
      Outputs: [LoadBalancerDNSName]
      MinVersion: v1.0.0

Outputs:
  Address:
    Value: !GetAtt Environment.LoadBalancerDNSName
