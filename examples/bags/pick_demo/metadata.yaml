rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    robot: arm-2
  duration:
    nanoseconds: 1980000000
  files:
  - duration:
      nanoseconds: 1980000000
    message_count: 113
    path: pick_demo.mcap
    starting_time:
      nanoseconds_since_epoch: 1772355600000000000
  message_count: 113
  relative_file_paths:
  - pick_demo.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1772355600000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 100
    topic_metadata:
      name: /joint_states
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 10
    topic_metadata:
      name: /camera
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  - message_count: 3
    topic_metadata:
      name: /phase
      offered_qos_profiles: []
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  version: 9
