AWSTemplateFormatVersion: "2010-09-09"
Description: An environment that many services share. Each resource exists while its list of users is not empty.

Metadata:
  Version: v1.2.0

Parameters:
  Vpc: { Type: String }
  PublicSubnetA: { Type: String }
  PublicSubnetB: { Type: String }
  # stepback edits these. When you deploy a new template, keep their previous values.
  ALBWorkloads: { Type: String, Default: "" }
  InternalALBWorkloads: { Type: String, Default: "" }
  NATWorkloads: { Type: String, Default: "" }
  EFSWorkloads: { Type: String, Default: "" }
  Aliases: { Type: String, Default: "" }

Conditions:
  HasLoadBalancer: !Not [!Equals [!Ref ALBWorkloads, ""]]
  HasInternalZone: !Not [!Equals [!Ref InternalALBWorkloads, ""]]
  HasGateways: !Not [!Equals [!Ref NATWorkloads, ""]]
  HasFileSystem: !Not [!Equals [!Ref EFSWorkloads, ""]]

Resources:
  Cluster:
    Type: AWS::ECS::Cluster
  LoadBalancer:
    Type: AWS::ElasticLoadBalancingV2::LoadBalancer
    Condition: HasLoadBalancer
    Properties:
      Scheme: internet-facing
      Subnets: [!Ref PublicSubnetA, !Ref PublicSubnetB]
  InternalZone:
    Type: AWS::Route53::HostedZone
    Condition: HasInternalZone
    Properties:
      Name: shop.internal
      VPCs: [{ VPCId: !Ref Vpc, VPCRegion: !Ref "AWS::Region" }]
  GatewayAddress:
    Type: AWS::EC2::EIP
    Condition: HasGateways
    Properties: { Domain: vpc }
  Gateway:
    Type: AWS::EC2::NatGateway
    Condition: HasGateways
    Properties:
      SubnetId: !Ref PublicSubnetA
      AllocationId: !GetAtt GatewayAddress.AllocationId
  FileSystem:
    Type: AWS::EFS::FileSystem
    Condition: HasFileSystem
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties: { Encrypted: true }

Outputs:
  ClusterName:
    Value: !Ref Cluster
  LoadBalancerDNSName:
    Condition: HasLoadBalancer
    Value: !GetAtt LoadBalancer.DNSName
  InternalWorkloadsHostedZone:
    Condition: HasInternalZone
    Value: !Ref InternalZone
  FileSystemId:
    Condition: HasFileSystem
    Value: !Ref FileSystem
  # CloudFormation stores a new value only if something changes with it, and a second user changes no resource.
  Members:
    Value: !Sub "${ALBWorkloads};${InternalALBWorkloads};${NATWorkloads};${EFSWorkloads};${Aliases}"
