# Copy this into .gitlab-ci.yml. The baseline is the folder unheap-baseline in your repository.
unheap:
  image: rust:1
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "merge_request_event"
    - when: manual
      allow_failure: true
  variables:
    # Set this to --update in a manual run, and commit the baseline from the job's artifacts.
    UNHEAP_FLAGS: ""
  script:
    # UNHEAP_REPOSITORY is the address of unheap's repository.
    - cargo install --locked --git "$UNHEAP_REPOSITORY" unheap
    - make game
    - unheap gate $UNHEAP_FLAGS
  artifacts:
    when: always
    paths:
      - unheap-reports/
      - unheap-baseline/
    reports:
      junit: unheap-reports/junit.xml
