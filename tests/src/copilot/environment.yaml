# A small environment in the manner of Copilot's: its own network, and custom resources for the certificate and the aliases.
Parameters:
  AppDNSName: { Type: String }
  ALBWorkloads: { Type: String }
  InternalALBWorkloads: { Type: String }
  EFSWorkloads: { Type: String }
  NATWorkloads: { Type: String }
  Aliases: { Type: String }
Mappings:
  Ranges: { Vpc: { Block: 10.7.0.0/16 } }
Conditions:
  Web: !Not [!Equals [!Ref ALBWorkloads, ""]]
  Files: !Not [!Equals [!Ref EFSWorkloads, ""]]
  Egress: !Not [!Equals [!Ref NATWorkloads, ""]]
  Named: !And [!Condition Web, !Not [!Equals [!Ref Aliases, ""]]]
Resources:
  Network: { Type: AWS::EC2::VPC, Properties: { CidrBlock: !FindInMap [Ranges, Vpc, Block] } }
  Exit: { Type: AWS::EC2::InternetGateway }
  Attached: { Type: AWS::EC2::VPCGatewayAttachment, Properties: { VpcId: !Ref Network, InternetGatewayId: !Ref Exit } }
  Front: { Type: AWS::EC2::Subnet, Properties: { VpcId: !Ref Network, CidrBlock: 10.7.0.0/24, AvailabilityZone: us-east-1a } }
  Back: { Type: AWS::EC2::Subnet, Properties: { VpcId: !Ref Network, CidrBlock: 10.7.1.0/24, AvailabilityZone: us-east-1a } }
  Address: { Type: AWS::EC2::EIP, Condition: Egress, DependsOn: Attached }
  Gateway:
    Type: AWS::EC2::NatGateway
    Condition: Egress
    Properties: { SubnetId: !Ref Front, AllocationId: !GetAtt Address.AllocationId }
  BackTable: { Type: AWS::EC2::RouteTable, Condition: Egress, Properties: { VpcId: !Ref Network } }
  BackRouted:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: Egress
    Properties: { RouteTableId: !Ref BackTable, SubnetId: !Ref Back }
  BackOut:
    Type: AWS::EC2::Route
    Condition: Egress
    Properties: { RouteTableId: !Ref BackTable, DestinationCidrBlock: 0.0.0.0/0, NatGatewayId: !Ref Gateway }
  FileSystem: { Type: AWS::EFS::FileSystem, Condition: Files }
  Balancer: { Type: AWS::ElasticLoadBalancingV2::LoadBalancer, Condition: Web }
  Listener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Condition: Web
    Properties:
      LoadBalancerArn: !Ref Balancer
      # CloudFormation takes this closing bracket, though YAML wants it further right.
      Certificates: [
        !Ref HTTPSCert
      ]
  Provider: { Type: AWS::Lambda::Function }
  HTTPSCert:
    Type: Custom::Certificate
    Properties: { ServiceToken: !GetAtt Provider.Arn, Domain: !Ref AppDNSName, Names: !Ref Aliases }
  CustomDomainAction:
    Type: Custom::Records
    Condition: Named
    Properties: { ServiceToken: !GetAtt Provider.Arn, Names: !Ref Aliases, Target: !GetAtt Balancer.DNSName }
Outputs:
  PublicLoadBalancerDNSName: { Condition: Web, Value: !GetAtt Balancer.DNSName }
  EnabledFeatures: { Value: !Sub "${ALBWorkloads},${InternalALBWorkloads},${EFSWorkloads},${NATWorkloads},${Aliases}" }
